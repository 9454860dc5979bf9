// SPDX-License-Identifier: MIT
/* The engine's own memory. */
#include "kernel/user/cpu.h"

/* The first page of a mapping that holds one large block. */
struct od_overflow {
	struct od_overflow *next;
	__u64 size;
};

__u64 od_zone_hint(__u64 size)
{
	static __u64 handed_out;

	/* A page between neighbours catches an overrun, such as a stack's. */
	size = od_page_up(size) + OD_PAGE;
	return OD_ZONE_HEAP + (od_add(&handed_out, size) - size) % (1ul << 37);
}

void *od_map_memory(__u64 size)
{
	long address = od_sys(mmap, od_zone_hint(size), size, OD_READ_WRITE, OD_PRIVATE_MEMORY, -1);

	return od_failed(address) ? NULL : (void *)address;
}

void *od_scratch(__u64 size)
{
	struct od_scratch *scratch = od_cpu()->scratch;
	__u64 start = size && size % 512 == 0 ? od_page_up(scratch->used) : scratch->used;
	struct od_overflow *overflow;

	if (size <= OD_SCRATCH_SIZE - start) {
		scratch->used = start + OD_ALIGN8(size);
		return scratch->base + start;
	}
	overflow = od_map_memory(OD_PAGE + size);
	if (!overflow)
		return NULL;
	*overflow = (struct od_overflow){ scratch->overflow, OD_PAGE + size };
	scratch->overflow = overflow;
	return (char *)overflow + OD_PAGE;
}

void od_scratch_shrink(struct od_scratch *scratch, void *block, __u64 size)
{
	__u64 start = (char *)block - scratch->base;

	if (start < OD_SCRATCH_SIZE)
		scratch->used = start + OD_ALIGN8(size);
}

void od_scratch_free(struct od_scratch *scratch)
{
	while (scratch->overflow) {
		struct od_overflow *overflow = scratch->overflow;

		scratch->overflow = overflow->next;
		od_sys(munmap, overflow, overflow->size);
	}
}
