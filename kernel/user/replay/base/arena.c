// SPDX-License-Identifier: MIT
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/assert.h"
#include "kernel/user/replay/base/channel.h"

#define ARENA_SIZE (16ul << 30)
#define SMALLEST 6 /* so that every block is aligned as an od_fpu must be */

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define QUARANTINE 32 /* free blocks of a size that wait, so that a late use is noticed */
#else
#define QUARANTINE 0
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

struct arena {
	__u64 used, size;
	struct free_list {
		void **first, **last;
		__s64 count;
	} free[64];
} __attribute__((aligned(1 << SMALLEST)));

extern const struct od_shared od_shared_start[], od_shared_end[];

int od_arena_fd;
static struct arena *arena;

void od_arena_setup(void)
{
	struct rlimit64 limit = { RLIM64_INFINITY, 0 };
	__u64 size;

	od_sys(getrlimit, RLIMIT_FSIZE, &limit);
	size = od_page_down(od_min(limit.rlim_cur, ARENA_SIZE));
	od_arena_fd = od_sys(memfd_create, "arena", 0);
	od_sys(ftruncate, od_arena_fd, size);
	arena = (void *)od_sys(mmap, od_zone_hint(size), size, OD_READ_WRITE, MAP_SHARED,
			       od_arena_fd);
	if (od_failed((long)arena))
		od_end(OD_END_FAILED, "there is no room for the replayer's memory");
	arena->used = sizeof(*arena);
	arena->size = size;
	for (const struct od_shared *part = od_shared_start; part < od_shared_end; part++)
		*part->pointer = od_alloc(part->size);
}

void *od_session_memory(__u64 size)
{
	long address = od_sys(mmap, od_zone_hint(size), size, OD_READ_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1);

	if (od_failed(address))
		od_end(OD_END_FAILED, "there is no room for the replayer's memory");
	return (void *)address;
}

static int order_of(__u64 size)
{
	return size <= 1 << SMALLEST ? SMALLEST : 64 - __builtin_clzl(size - 1);
}

static void *take_block(struct free_list *list)
{
	void **block = list->first;

	ASAN_UNPOISON_MEMORY_REGION(block, sizeof(*block));
	list->first = *block;
	list->count--;
	return block;
}

static void link_blocks(void **block, void *next)
{
	ASAN_UNPOISON_MEMORY_REGION(block, sizeof(*block));
	*block = next;
	ASAN_POISON_MEMORY_REGION(block, sizeof(*block));
}

void *od_alloc(__u64 size)
{
	int order = order_of(size);
	char *block;

	if (size <= arena->size && arena->free[order].count > QUARANTINE) {
		block = take_block(&arena->free[order]);
		ASAN_UNPOISON_MEMORY_REGION(block, size);
		return memset(block, 0, od_max(size, sizeof(void *)));
	}
	if (size > arena->size || 1ul << order > arena->size - arena->used)
		od_end(OD_END_FAILED, "the replayer ran out of memory");
	block = (char *)arena + arena->used;
	arena->used += 1ul << order;
	ASAN_POISON_MEMORY_REGION(block + size, od_min((1ul << order) - size, OD_PAGE));
	return block;
}

void od_free(void *block, __u64 size)
{
	struct free_list *list = &arena->free[order_of(size)];
	__u64 offset = (char *)block - (char *)arena;

	if (!block)
		return;
	od_assert(offset < arena->used && offset % (1 << SMALLEST) == 0);
	od_assert(block != list->first);
	ASAN_POISON_MEMORY_REGION(block, od_max(size, sizeof(void *)));
	if (QUARANTINE && list->count) {
		link_blocks(list->last, block);
	} else {
		link_blocks(block, list->first);
		list->first = block;
	}
	list->last = block;
	list->count++;
}
