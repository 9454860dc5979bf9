/* SPDX-License-Identifier: MIT */
/*
 * Pipes, socket pairs, connections and counters whose every end is inside the replay. They carry
 * what the changed program writes, not what the recorded one did.
 */
#ifndef OD_REPLAY_IO_PIPES_H
#define OD_REPLAY_IO_PIPES_H

#include "kernel/user/replay/base/world.h"

void od_drop_chunks(struct od_object *object);
/* Returns the new capacity, as F_SETPIPE_SZ does. With a @size of 0, it stays as it is. */
long od_resize_pipe(struct od_object *object, __u32 size);
__u64 od_pipe_unread(const struct od_object *object);
__u32 od_pipe_readiness(struct od_object *object);
void od_read_pipe(struct od_task *task, struct od_object *object);
/* Returns bytes that a splice took but could not deliver to the front of the pipe. */
void od_put_back(struct od_object *reader, const char *bytes, __u64 size);
long od_write_pipe(struct od_task *task, struct od_object *object, const char *bytes, __u64 size);

#endif
