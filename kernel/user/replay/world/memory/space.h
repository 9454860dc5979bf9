/* SPDX-License-Identifier: MIT */
/* What the parts that replay memory calls share. The functions return what the call would. */
#ifndef OD_REPLAY_MEMORY_SPACE_H
#define OD_REPLAY_MEMORY_SPACE_H

#include "kernel/user/maps.h"
#include "kernel/user/replay/base/world.h"

#define OD_SYSV_OBJECT (1ul << 61) /* in od_mapping.object */

static inline bool od_in_zone(__u64 start, __u64 size)
{
	return start < OD_ZONE_END && start + size > OD_ZONE_START;
}

/* Whether a mapping can go there. The stack gives up what it has not used of the range. */
bool od_make_way(__u64 start, __u64 size);
/* An address for a mapping that the recording does not place. */
__u64 od_added_address(__u64 size);
/* Comes before any change to the mappings in this range. */
void od_change_mappings(__u64 start, __u64 end);
/* As od_patch_instructions, and tells the debugger. */
void od_patch_code(__u64 start, __u64 size, __u64 offset, const __u64 *sites, __u64 count);
void od_unmap_program(void);
/* Maps it in place of whatever was there. */
long od_map_at(struct od_mapping mapping, int flags, int fd);
/* Where a mapping of @size goes that the program would like at @hint, or anywhere. */
__u64 od_place_mapping(const struct od_task *task, __u64 hint, __u64 size);
void od_replay_memory(struct od_task *task);
/* Carries out an shmget. */
long od_get_segment(const struct od_task *task, __u32 key, __u64 size);

#endif
