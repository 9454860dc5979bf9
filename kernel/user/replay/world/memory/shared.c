// SPDX-License-Identifier: MIT
/*
 * A checkpoint shares the program's shared mappings with the processes that go on. So it takes a
 * private copy of them along, which its own forks put back.
 *
 * Reading a mapping would fill its holes in. So the file behind a large one is kept open instead,
 * and is saved along with the other open files, at the cost of its data.
 */
#include "kernel/user/replay/world/memory/shared.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/errands.h"
#include "kernel/user/replay/world/memory/space.h"

#define MAX_PIECES 256
#define LARGE_MAPPING (16ul << 20)
#define BLOCK 512

/* Nothing tells when the last mapping of one goes, so they are few, and mostly holes. */
struct open_files {
	__u32 count; /* ever */
	struct open_file {
		__u64 object; /* 0 if it is free */
		int fd;
	} of[16];
};
OD_SHARED(struct open_files, open_files);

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

static bool is_open(__u64 object)
{
	for (__u32 i = 0; i < od_count(open_files->of); i++)
		if (open_files->of[i].object == object)
			return true;
	return object & OD_SYSV_OBJECT && !(object >> 63);
}

static void let_go(struct open_file *file)
{
	if (file->object)
		od_sys(close, file->fd);
	file->object = 0;
}

static bool is_mostly_data(int fd)
{
	struct stat status;

	return od_sys(fstat, fd, &status) || status.st_blocks * BLOCK > status.st_size / 2;
}

bool od_wants_descriptor(__u64 size)
{
	return size >= LARGE_MAPPING && od_takes_directives();
}

void od_note_shared(const struct od_mapping *mapping, int fd)
{
	struct open_file *file = &open_files->of[open_files->count % od_count(open_files->of)];

	if (!od_wants_descriptor(size_of(mapping)) || is_open(mapping->object))
		return;
	for (__u32 i = 0; i < od_count(open_files->of); i++)
		if (open_files->of[i].object && is_mostly_data(open_files->of[i].fd))
			let_go(&open_files->of[i]);
	let_go(file);
	file->fd = od_sys(dup, fd);
	file->object = file->fd < 0 ? 0 : mapping->object;
	open_files->count++;
}

static bool is_copied(const struct od_mapping *mapping)
{
	if (is_open(mapping->object))
		return true;
	for (const struct piece *piece = pieces->of; piece < pieces->of + pieces->count; piece++)
		if (piece->object == mapping->object && piece->offset <= mapping->offset &&
		    mapping->offset + size_of(mapping) <= piece->offset + piece->size)
			return true;
	return false;
}

static bool protect(const struct od_mapping *mapping, int protection)
{
	return mapping->traits & OD_MAPPING_GUARD ||
	       !od_sys(mprotect, mapping->start, size_of(mapping), protection);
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
