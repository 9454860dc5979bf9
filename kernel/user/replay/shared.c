// SPDX-License-Identifier: MIT
/*
 * A frozen fork shares the program's shared mappings with the processes that go on. So it takes a
 * private copy of them along, which its own forks put back.
 */
#include "kernel/user/maps.h"
#include "kernel/user/replay/frozen.h"

#define MAX_PIECES 256

struct piece {
	__u64 object, offset, size;
};

/* What the processes have copied so far, so that a mapping which they all have is copied once. */
struct pieces {
	__u64 room;
	bool failed;
	__u32 count;
	struct piece of[MAX_PIECES];
};
OD_SHARED(struct pieces, pieces);

static struct copy {
	struct od_mapping mapping;
	char *bytes;
	__u64 size; /* less than the mapping's, if its file ends before it does */
} copies[MAX_PIECES];
static __u32 copy_count;

static __u64 size_of(const struct od_mapping *mapping)
{
	return mapping->end - mapping->start;
}

static bool is_copied(const struct od_mapping *mapping)
{
	for (const struct piece *piece = pieces->of; piece < pieces->of + pieces->count; piece++)
		if (piece->object == mapping->object && piece->offset <= mapping->offset &&
		    mapping->offset + size_of(mapping) <= piece->offset + piece->size)
			return true;
	return false;
}

static bool protect(const struct od_mapping *mapping, int protection)
{
	return !od_sys(mprotect, mapping->start, size_of(mapping), protection);
}

static bool copy_mapping(const struct od_mapping *mapping)
{
	struct copy *copy = &copies[copy_count];
	__u64 size = size_of(mapping);

	if (size > pieces->room || pieces->count == MAX_PIECES)
		return false;
	*copy = (struct copy){ *mapping, od_map_memory(size), 0 };
	if (!copy->bytes)
		return false;
	copy_count++;
	if (!protect(mapping, OD_READ_WRITE))
		return false;
	while (copy->size < size &&
	       !od_peek(copy->bytes + copy->size, mapping->start + copy->size, OD_PAGE))
		copy->size += OD_PAGE;
	protect(mapping, mapping->protection);
	pieces->room -= size;
	pieces->of[pieces->count++] =
		(struct piece){ mapping->object, mapping->offset, copy->size };
	return true;
}

static void copy_own(void)
{
	for_each_mapping(mapping)
		if (!pieces->failed && mapping->kind == OD_MAPPING_SHARED && !is_copied(mapping))
			pieces->failed = !copy_mapping(mapping);
}

bool od_copy_shared(__u64 room)
{
	pieces->room = room;
	pieces->count = pieces->failed = 0;
	copy_own();
	od_run_elsewhere(copy_own);
	return !pieces->failed;
}

/* Only the pages that differ, since a store would give a mapped file a new time. */
static void put_own_back(void)
{
	static char page[OD_PAGE];

	for (const struct copy *copy = copies; copy < copies + copy_count; copy++) {
		__u64 start = copy->mapping.start;

		protect(&copy->mapping, OD_READ_WRITE);
		for (__u64 at = 0; at < copy->size; at += OD_PAGE)
			if (od_peek(page, start + at, OD_PAGE) ||
			    (memcmp(page, copy->bytes + at, OD_PAGE) &&
			     od_poke(start + at, copy->bytes + at, OD_PAGE)))
				od_end(OD_END_FAILED, "the program's shared memory cannot go back");
		protect(&copy->mapping, copy->mapping.protection);
	}
}

void od_put_shared_back(void)
{
	put_own_back();
	od_run_elsewhere(put_own_back);
}

static void discard_own(void)
{
	for (; copy_count; copy_count--)
		od_sys(munmap, copies[copy_count - 1].bytes,
		       size_of(&copies[copy_count - 1].mapping));
}

void od_discard_shared(void)
{
	discard_own();
	od_run_elsewhere(discard_own);
}
