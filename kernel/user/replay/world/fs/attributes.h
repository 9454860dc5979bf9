/* SPDX-License-Identifier: MIT */
/* Modes, owners and extended attributes, which only the inodes keep. */
#ifndef OD_REPLAY_FS_ATTRIBUTES_H
#define OD_REPLAY_FS_ATTRIBUTES_H

#include "kernel/user/replay/base/world.h"

struct od_inode;

void od_set_mode(struct od_inode *inode, __u32 permissions);
/* @inode's mode or owner has departed from the recorded run's. */
void od_taint_access(struct od_inode *inode);
/* Whether that is so of anything that the current call names, or of a directory above it. */
bool od_meets_other_access(struct od_task *task);
/* What a change of owner leaves of a mode. */
__u32 od_without_set_ids(__u32 mode);
/* @task has changed the bytes of @inode, which may be NULL, from @start to @end. */
void od_note_write(const struct od_task *task, struct od_inode *inode, __u64 start, __u64 end);
/* Whether call @number sets an owner or an extended attribute. */
bool od_sets_attribute(__u64 number);
/* Carries out such a call. */
void od_replay_attribute(struct od_task *task);
/* Answers the current call, and returns true, if it reads attributes that the replay has set. */
bool od_read_attributes(struct od_task *task, const struct od_inode *inode);

#endif
