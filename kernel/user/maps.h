/* SPDX-License-Identifier: MIT */
/*
 * The program's mappings in this address space. The engine keeps its own list, since /proc may
 * be out of reach, and would show the engine's memory and protections too.
 *
 * Invariant: the entries are sorted and do not overlap. Only the thread that may run program
 * code uses them.
 */
#ifndef OD_MAPS_H
#define OD_MAPS_H

#include "kernel/user/maps_tree.h"

/* As a mask of kinds. */
#define OD_NOT_ANONYMOUS (1u << OD_MAPPING_FILE | 1u << OD_MAPPING_SHARED | 1u << OD_MAPPING_VIEW)

#define OD_MAX_STACK (1ul << 36) /* that the engine follows */

struct od_maps {
	__u64 count;
	__u64 size, data_size; /* of all but the stack, which is mapped ahead */
	__u64 heap_start, brk;
	bool generates_code; /* has made memory executable that no file's sites describe */
};

extern struct od_maps od_maps;

#define for_each_mapping(mapping)                                                                  \
	for (struct od_mapping *mapping = od_maps_after(0); mapping;                               \
	     mapping = od_maps_next(mapping))

/* Whether it counts against RLIMIT_DATA. */
static inline bool od_is_data(const struct od_mapping *mapping)
{
	return mapping->protection & PROT_WRITE && mapping->kind != OD_MAPPING_SHARED;
}

struct od_mapping *od_maps_find(__u64 address);
/* The first mapping that overlaps the range, or NULL. */
struct od_mapping *od_maps_overlap(__u64 start, __u64 end);
/* The first OD_MAPPING_SHARED in @size bytes from @start, or NULL. */
struct od_mapping *od_maps_shared(__u64 start, __u64 size);
/* The first address in the range whose mapping is of one of the @kinds, a mask, or else @end. */
__u64 od_maps_first_of(__u64 start, __u64 end, __u32 kinds);
/* Where @mapping ends as the program sees it: guard pages split only the entries here. */
__u64 od_maps_end(const struct od_mapping *mapping);
/* Replaces whatever was in its range. */
void od_maps_add(struct od_mapping mapping);
void od_maps_remove(__u64 start, __u64 end);
void od_maps_protect(__u64 start, __u64 end, __u32 protection);
void od_maps_mark(__u64 start, __u64 end, __u32 traits, bool has);

/* What an mprotect changes, and the error with which it stops there, if any. */
struct od_reach {
	__u64 start, end;
	long error;
};

struct od_reach od_maps_reach(__u64 start, __u64 size, __u32 protection);

/* Follows a munmap, mprotect, mremap or shmdt, whatever its result. */
void od_maps_follow(const struct od_call *call);

/* Does what brk does. The kernel's own break belongs to the engine's file. */
__u64 od_maps_brk(__u64 wanted);
/* Whether that would bring the heap too near a mapping: Linux leaves a page between them. */
bool od_maps_brk_is_blocked(__u64 wanted);

#endif
