/* SPDX-License-Identifier: MIT */
/* Input from outside, as byte streams. */
#ifndef OD_REPLAY_IO_STREAMS_H
#define OD_REPLAY_IO_STREAMS_H

#include "kernel/user/replay/base/world.h"

bool od_has_input(const struct od_object *object);
/* Likewise, but only what the recording has released. */
bool od_has_recorded_input(const struct od_object *object);
/* Whether a recorded wait has told of its next input, which may not be released yet. */
bool od_has_reported_input(const struct od_object *object);
/* Whether the current call ends by itself when there is nothing to read. */
bool od_gives_up(const struct od_task *task, const struct od_object *object);
/* Bytes that a read would find at once, or the negative errno of FIONREAD. */
long od_unread(const struct od_object *object);
long od_unread_recorded(const struct od_object *object);
/* Waits until it has input. Returns 0, or the errno that the call gets instead. */
long od_await_input(struct od_task *task, struct od_object *object);
void od_next_input(struct od_task *task, struct od_object *object);
void od_read_stream(struct od_task *task, struct od_object *object);
/* Whether any input from outside has been released, and waits to be read. */
bool od_has_unread_input(void);
/* Whether the call that @task is in, in any process, ends by itself after a while. */
bool od_has_timeout(const struct od_task *task);
__u32 od_stream_readiness(struct od_object *object);

#endif
