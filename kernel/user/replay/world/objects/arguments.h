/* SPDX-License-Identifier: MIT */
/* What the arguments of the current call refer to, and the bytes that it sends. */
#ifndef OD_REPLAY_OBJECTS_ARGUMENTS_H
#define OD_REPLAY_OBJECTS_ARGUMENTS_H

#include "kernel/user/replay/base/world.h"

/* What argument @i of the current call refers to, as od_call_key takes it. */
__u32 od_identify_arg(const struct od_task *task, int i);
/* Sets @task->key and @task->objects from the current call. */
void od_identify_call(struct od_task *task);
/* Copies the first @size bytes that the current call sends. Returns false if it cannot. */
bool od_stage_sent(struct od_task *task, __u64 size);
/* Whether the current call is a read or a write, and no call for sockets alone. */
bool od_is_plain_io(const struct od_call *call);
/* Whether it is a writev of no bytes, which does not even reach its object. */
bool od_writes_nothing(const struct od_call *call);

#endif
