/* SPDX-License-Identifier: MIT */
/* The contents of files. */
#ifndef OD_REPLAY_FS_FILES_H
#define OD_REPLAY_FS_FILES_H

#include "kernel/user/replay/base/world.h"

/*
 * Calls match by path, so a step may be about another descriptor of the file, the plan's object
 * @recorded. If so, neither of the two is where the recording has it any more.
 */
bool od_is_mistaken(struct od_object *object, __u32 recorded);
/* The file's bytes for the current call, from @offset. Returns their count or a negative errno. */
long od_file_bytes(struct od_object *object, __u64 offset, __u64 size, const char **bytes);
void od_read_file(struct od_task *task, struct od_object *object);
long od_write_file(struct od_task *task, struct od_object *object, const char *bytes, __u64 size,
		   __u64 offset);
void od_replay_seek(struct od_task *task);
/* Stores the bytes, if @object is the process's own "mem" in /proc. Returns false if not. */
bool od_write_own_memory(struct od_task *task, struct od_object *object, const char *bytes,
			 __u64 size, __u64 offset);

#endif
