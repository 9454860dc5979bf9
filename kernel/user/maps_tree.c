// SPDX-License-Identifier: MIT
/* A treap, whose priorities are hashes of the entries' places in their array. */
#include "kernel/user/maps_tree.h"
#include "kernel/core/hash.h"

#define ENDLESS (~(__u64)0)

/* Links are indexes, with 0 for none. */
static struct entry {
	struct od_mapping mapping;
	__u64 widest; /* of the gaps that follow the entries of its subtree */
	__u32 children[2];
	__u32 next; /* by address, or among the unused */
	__u32 priority;
} entries[1 << 16];

static __u32 root, unused, last_used;

static struct od_mapping *mapping_at(__u32 index)
{
	return index ? &entries[index].mapping : NULL;
}

struct od_mapping *od_maps_after(__u64 address)
{
	__u32 found = 0;

	for (__u32 at = root; at; at = entries[at].children[entries[at].mapping.end <= address])
		if (entries[at].mapping.end > address)
			found = at;
	return mapping_at(found);
}

static __u32 index_before(__u64 address)
{
	__u32 found = 0;

	for (__u32 at = root; at; at = entries[at].children[entries[at].mapping.start < address])
		if (entries[at].mapping.start < address)
			found = at;
	return found;
}

struct od_mapping *od_maps_before(__u64 address)
{
	return mapping_at(index_before(address));
}

struct od_mapping *od_maps_next(const struct od_mapping *mapping)
{
	return mapping_at(((const struct entry *)mapping)->next);
}

static __u64 gap_after(const struct entry *entry)
{
	return entry->next ? entries[entry->next].mapping.start - entry->mapping.end : ENDLESS;
}

/* The first entry under @at that ends after @start, with @size free bytes behind it. */
static __u32 find_gap(__u32 at, __u64 start, __u64 size)
{
	const struct entry *entry = &entries[at];
	__u32 found = 0;

	if (!at || entry->widest < size)
		return 0;
	if (entry->mapping.end > start)
		found = find_gap(entry->children[0], start, size)
				?: (gap_after(entry) >= size ? at : 0);
	return found ?: find_gap(entry->children[1], start, size);
}

__u64 od_maps_gap(__u64 start, __u64 size)
{
	const struct od_mapping *next = od_maps_after(start);

	if (!next || (next->start >= start && next->start - start >= size))
		return start;
	return entries[find_gap(root, start, size)].mapping.end;
}

static void refresh(struct entry *entry)
{
	entry->widest = od_max(entries[entry->children[0]].widest, gap_after(entry));
	entry->widest = od_max(entries[entry->children[1]].widest, entry->widest);
}

/* Lifts a child into its parent's place. The caller refreshes it. */
static void lift(__u32 *link, int side)
{
	struct entry *parent = &entries[*link];
	__u32 child = parent->children[side];

	parent->children[side] = entries[child].children[!side];
	entries[child].children[!side] = *link;
	*link = child;
	refresh(parent);
}

/* An entry comes and goes as a leaf. So the one before it, whose gap changes, is on the way. */
static void insert(__u32 *link, __u32 index)
{
	struct entry *top = &entries[*link];
	int side = entries[index].mapping.start > top->mapping.start;

	if (!*link) {
		*link = index;
	} else {
		insert(&top->children[side], index);
		if (entries[top->children[side]].priority > top->priority)
			lift(link, side);
	}
	refresh(&entries[*link]);
}

static void erase(__u32 *link, const struct entry *entry)
{
	struct entry *top = &entries[*link];
	int side = entry->mapping.start > top->mapping.start;

	if (top == entry && !top->children[0] && !top->children[1]) {
		*link = 0;
		return;
	}
	if (top == entry) {
		side = entries[top->children[0]].priority > entries[top->children[1]].priority;
		lift(link, !side);
		top = &entries[*link];
	}
	erase(&top->children[side], entry);
	refresh(top);
}

bool od_tree_is_full(void)
{
	return !unused && last_used == od_count(entries) - 1;
}

/* Entry 0 is the head of the list. */
void od_tree_insert(struct od_mapping mapping)
{
	struct entry *before = &entries[index_before(mapping.start)];
	__u32 index = unused ?: ++last_used;

	unused = entries[index].next;
	entries[index] = (struct entry){ mapping, .next = before->next,
					 .priority = od_mix(od_mix(0, index), 0) | 1 };
	before->next = index;
	insert(&root, index);
}

void od_tree_erase(struct od_mapping *mapping)
{
	struct entry *entry = (struct entry *)mapping;

	entries[index_before(mapping->start)].next = entry->next;
	erase(&root, entry);
	entry->next = unused;
	unused = entry - entries;
}
