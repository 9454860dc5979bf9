/* SPDX-License-Identifier: MIT */
/* What the parts that replay memory calls share. The functions return what the call would. */
#ifndef OD_REPLAY_MEMORY_H
#define OD_REPLAY_MEMORY_H

#include "kernel/user/maps.h"
#include "kernel/user/replay/objects.h"

#define OD_SYSV_OBJECT (1ul << 61) /* in od_mapping.object */

static inline bool od_in_zone(__u64 start, __u64 size)
{
	return start < OD_ZONE_END && start + size > OD_ZONE_START;
}

/* memory.c */
/* Whether a mapping can go there. The stack gives up what it has not used of the range. */
bool od_make_way(__u64 start, __u64 size);
/* Where a mapping of @size goes that the program would like at @hint, or anywhere. */
__u64 od_place_mapping(const struct od_task *task, __u64 hint, __u64 size);
/* Maps it in place of whatever was there. */
long od_map_at(struct od_mapping mapping, int flags, int fd);

/* allowance.c */
/* Whether it counts against RLIMIT_DATA. */
static inline bool od_is_data(const struct od_mapping *mapping)
{
	return mapping->protection & PROT_WRITE && mapping->kind != OD_MAPPING_SHARED;
}

/* Whether an added call gets @size more bytes of such a mapping. @reserves: memory must back it. */
bool od_may_add(const struct od_task *task, const struct od_mapping *like, __u64 size,
		bool reserves);

/* mapped_files.c */
long od_map_file(struct od_task *task, struct od_mapping mapping, struct od_object *object);

/* remap.c */
long od_remap(struct od_task *task);

/* protect.c: these may do part of their work, and then fail. */
long od_protect(struct od_task *task);
long od_advise(struct od_task *task);

/* stack.c */
/* Ends the stack above @address, if it has not been used that far down. */
void od_cut_stack(__u64 address);
/* The mappings in this range have changed, which may be in the stack's way, or no longer. */
void od_refit_stack(__u64 start, __u64 end);

/* advice.c */
/* Follows advice that has taken effect on this range. */
void od_note_advice(__u64 start, __u64 end, int kind);
/* Follows the current call if it locks or unlocks memory. Replay locks none for real. */
void od_follow_locks(const struct od_task *task);
/* The first locked address in the range, or its end. */
__u64 od_first_locked(__u64 start, __u64 end);
/* This process is a new fork. */
void od_follow_fork(void);

/* blobs.c */
/* Whether @fd has just the contents of a stored file. */
bool od_holds_blob(int fd, __u32 file);
/* Writes all but the holes of a stored file to @fd, up to @size. Ends the replay if it cannot. */
void od_write_blob(int fd, __u32 file, __u64 size);

/* shared.c */
/* The program has mapped @fd as @mapping, which is shared. */
void od_note_shared(const struct od_mapping *mapping, int fd);
/* Whether od_note_shared has a use for a descriptor behind a mapping of this @size. */
bool od_wants_descriptor(__u64 size);

#endif
