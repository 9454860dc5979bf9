/* SPDX-License-Identifier: MIT */
/* Pipes and FIFOs whose every end is inside a changed replay. */
#ifndef OD_REPLAY_IO_PIPES_H
#define OD_REPLAY_IO_PIPES_H

#include "kernel/user/replay/base/world.h"

struct od_pipe;

/*
 * Makes @object, whose descriptor has its access mode, an end of the pipe at *@home. If that is
 * NULL, it gets a new pipe, and with @lasts is cleared when the last end closes.
 */
void od_open_pipe_end(struct od_object *object, struct od_pipe **home, bool lasts);
/* How many ends of @pipe, which may be NULL, can write, or else read. */
__u32 od_count_pipe_ends(const struct od_pipe *pipe, bool writers);
/* The pipe of which @object is an end, or NULL. */
struct od_pipe *od_pipe_of(const struct od_object *object);
/* Waits until a splice can put something in. Returns how many bytes, or a negative errno. */
long od_await_pipe_room(struct od_task *task, struct od_object *sink);
/* Carries out F_GETPIPE_SZ or F_SETPIPE_SZ on a pipe whose other end is outside. */
long od_resize_pipe(struct od_object *object, __u32 size);

#endif
