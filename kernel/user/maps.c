// SPDX-License-Identifier: MIT
#include "kernel/user/maps.h"
#include "kernel/user/patch.h"

struct od_maps od_maps;

/* The index of the first entry that ends after @address. */
static __u64 index_after(__u64 address)
{
	__u64 low = 0, high = od_maps.count;

	while (low < high) {
		__u64 middle = (low + high) / 2;

		if (od_maps.entries[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

struct od_mapping *od_maps_overlap(__u64 start, __u64 end)
{
	__u64 i = index_after(start);

	return i < od_maps.count && od_maps.entries[i].start < end ? &od_maps.entries[i] : NULL;
}

struct od_mapping *od_maps_shared(__u64 start, __u64 size)
{
	for (__u64 i = index_after(start); i < od_maps.count; i++) {
		struct od_mapping *mapping = &od_maps.entries[i];

		if (mapping->start > start && mapping->start - start >= size)
			break;
		if (mapping->kind == OD_MAPPING_SHARED)
			return mapping;
	}
	return NULL;
}

__u64 od_maps_first_of(__u64 start, __u64 end, __u32 kinds)
{
	for (__u64 i = index_after(start); i < od_maps.count && od_maps.entries[i].start < end; i++)
		if (kinds >> od_maps.entries[i].kind & 1)
			return od_max(start, od_maps.entries[i].start);
	return end;
}

struct od_mapping *od_maps_find(__u64 address)
{
	return od_maps_overlap(address, address + 1);
}

/* Makes @added entries' room at @index, in place of @removed. */
static bool splice(__u64 index, __u64 removed, __u64 added)
{
	struct od_mapping *at = &od_maps.entries[index];

	if (od_maps.count + added - removed > od_count(od_maps.entries))
		return false;
	if (added != removed)
		memmove(at + added, at + removed, (od_maps.count - index - removed) * sizeof(*at));
	od_maps.count += added - removed;
	return true;
}

/* Returns the index of the first entry from @address on, with none across it. */
static __u64 split(__u64 address)
{
	__u64 i = index_after(address);
	struct od_mapping *left = &od_maps.entries[i];

	if (i == od_maps.count || left->start >= address || !splice(i, 0, 1))
		return i;
	left[1].offset += address - left->start;
	left[1].start = left->end = address;
	return i + 1;
}

static void join_to_previous(__u64 i)
{
	struct od_mapping *right = &od_maps.entries[i], *left = right - 1;

	if (!i || i >= od_maps.count || left->end != right->start || left->kind != right->kind ||
	    left->protection != right->protection || left->object != right->object ||
	    (left->object && left->offset + left->end - left->start != right->offset))
		return;
	left->end = right->end;
	splice(i, 1, 0);
}

void od_maps_add(struct od_mapping mapping)
{
	__u64 first = split(mapping.start), end = split(mapping.end);

	if (mapping.protection & PROT_EXEC && mapping.kind != OD_MAPPING_FILE &&
	    mapping.kind != OD_MAPPING_STACK)
		od_maps.generates_code = true;
	if (!splice(first, end - first, 1))
		return;
	od_maps.entries[first] = mapping;
	join_to_previous(first + 1);
	join_to_previous(first);
}

void od_maps_remove(__u64 start, __u64 end)
{
	__u64 first;

	if (start >= end)
		return;
	first = split(start);
	splice(first, split(end) - first, 0);
}

void od_maps_protect(__u64 start, __u64 end, __u32 protection)
{
	__u64 first = split(start), last = split(end);

	for (__u64 i = first; i < last; i++) {
		struct od_mapping *mapping = &od_maps.entries[i];

		if (protection & ~mapping->protection & PROT_EXEC)
			od_maps.generates_code = true;
		mapping->protection = protection & (OD_READ_WRITE | PROT_EXEC);
	}
	for (__u64 i = last + 1; i-- > first;)
		join_to_previous(i);
}

struct od_reach od_maps_reach(__u64 start, __u64 size, __u32 protection)
{
	const struct od_mapping *mapping = od_maps_find(start);
	struct od_reach reach = { start, start, start % OD_PAGE ? -EINVAL : 0 };
	__u64 end = od_page_up(start + size);

	if (reach.error || !size)
		return reach;
	if (end <= start)
		reach.error = -ENOMEM;
	if (mapping && mapping->kind == OD_MAPPING_STACK && protection & PROT_GROWSDOWN)
		reach.start = mapping->start;
	while (reach.end < end && !reach.error) {
		mapping = od_maps_find(reach.end);
		if (!mapping)
			reach.error = -ENOMEM;
		else if (mapping->kind == OD_MAPPING_VIEW && protection & PROT_WRITE)
			reach.error = -EACCES;
		else
			reach.end = od_min(mapping->end, end);
	}
	return reach;
}

static void follow_mprotect(const struct od_call *call)
{
	struct od_reach reach = od_maps_reach(call->args[0], call->args[1], call->args[2]);

	if (!call->result)
		reach.end = od_page_up(call->args[0] + call->args[1]);
	if (reach.start < reach.end && (!call->result || call->result == reach.error))
		od_maps_protect(reach.start, reach.end, call->args[2]);
}

/* What @mapping shows from @from on, as @size bytes at @to. */
static struct od_mapping shifted(struct od_mapping mapping, __u64 from, __u64 to, __u64 size)
{
	mapping.offset += from - mapping.start;
	mapping.start = to;
	mapping.end = to + size;
	return mapping;
}

static void follow_mremap(const struct od_call *call)
{
	__u64 old = call->args[0], old_size = od_page_up(call->args[1]);
	__u64 new = call->result, size = od_page_up(call->args[2]), kept = od_min(old_size, size);
	const struct od_mapping *mapping = od_maps_find(kept ? old + kept - 1 : old);

	if (mapping && size > kept)
		od_maps_add(shifted(*mapping, old + kept, new + kept, size - kept));
	for (__u64 at = old, end;
	     new != old &&at < old + kept && (mapping = od_maps_overlap(at, old + kept));
	     at = end) {
		at = od_max(at, mapping->start);
		end = od_min(mapping->end, old + kept);
		od_maps_add(shifted(*mapping, at, new + (at - old), end - at));
	}
	if (!(call->args[3] & MREMAP_DONTUNMAP))
		od_maps_remove(new == old ? old + kept : old, old + old_size);
}

void od_maps_follow(const struct od_call *call)
{
	__u64 start = call->args[0], end = od_page_up(start + call->args[1]);
	const struct od_mapping *mapping;

	if (call->number == __NR_mprotect || call->number == __NR_pkey_mprotect)
		return follow_mprotect(call);
	if (od_failed(call->result))
		return;
	switch (call->number) {
	case __NR_munmap:
		return od_maps_remove(start, end);
	case __NR_mremap:
		return follow_mremap(call);
	case __NR_shmdt:
		mapping = od_maps_find(start);
		if (mapping)
			od_maps_remove(start, mapping->end);
	}
}

__u64 od_maps_brk(__u64 wanted)
{
	__u64 old = od_page_up(od_maps.brk), new = od_page_up(wanted);

	if (wanted < od_maps.heap_start || wanted >= OD_USER_END)
		return od_maps.brk;
	if (new > old) {
		od_patch_evict(old, new);
		if (od_failed(od_sys(mmap, old, new - old, OD_READ_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1)))
			return od_maps.brk;
		od_maps_add((struct od_mapping){ old, new, .protection = OD_READ_WRITE });
	} else if (new < old) {
		od_sys(munmap, new, old - new);
		od_maps_remove(new, old);
	}
	return od_maps.brk = wanted;
}

bool od_maps_brk_is_blocked(__u64 wanted)
{
	__u64 old = od_page_up(od_maps.brk), new = od_page_up(wanted);

	return new > old &&od_maps_overlap(old, new + OD_PAGE);
}
