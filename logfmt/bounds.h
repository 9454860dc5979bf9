/* SPDX-License-Identifier: MIT */
/* The limits that readers enforce, and that writers keep to. docs/format.md lists them. */
#ifndef OD_BOUNDS_H
#define OD_BOUNDS_H

#include "logfmt/format.h"

#define OD_MAX_FRAME (16u << 20) /* bytes before compression */
#define OD_MAX_TASKS (1u << 22)

/*
 * Frames may weigh OD_FREE_WEIGHT, and OD_MAX_EXPANSION more for each byte of the file so far. So
 * a small file cannot ask for much work. A writer pads a frame that compresses better than that.
 */
#define OD_FREE_WEIGHT (1ull << 30)
#define OD_MAX_EXPANSION 1024
#define OD_TABLE_WEIGHT 32 /* for each byte that a reader keeps in memory */

static inline __u64 od_frame_weight(__u32 type, __u32 raw_size)
{
	if (type == OD_FRAME_EVENTS || type == OD_FRAME_SNAPSHOT || type == OD_FRAME_CONTENTS)
		return raw_size;
	return (__u64)raw_size * OD_TABLE_WEIGHT;
}

/* The fewest bytes that a file can have whose frames weigh @weight. */
static inline __u64 od_least_size(__u64 weight)
{
	return weight > OD_FREE_WEIGHT ? (weight - OD_FREE_WEIGHT) / OD_MAX_EXPANSION : 0;
}

#endif
