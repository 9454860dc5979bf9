/* SPDX-License-Identifier: MIT */
/* Calls on the host's descriptors. No call may block in the kernel, so the scheduler waits. */
#ifndef OD_REPLAY_MODES_LIVE_IO_H
#define OD_REPLAY_MODES_LIVE_IO_H

#include "kernel/user/replay/base/world.h"

/* Makes the current call on the host's descriptor, and waits if the program would. */
void od_host_call(struct od_task *task, struct od_object *object);
/* Reads what a splice from the host's @source into the pipe @sink is to move. */
void od_host_splice(struct od_task *task, struct od_object *source, struct od_object *sink);
long od_host_write(struct od_task *task, struct od_object *object, const char *bytes, __u64 size);

#endif
