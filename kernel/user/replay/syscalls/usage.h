/* SPDX-License-Identifier: MIT */
/*
 * getrusage and times, under a change. No figure falls from one call to the next, and a made-up one
 * stays below the next that is recorded. See world/time/usage.h.
 */
#ifndef OD_REPLAY_SYSCALLS_USAGE_H
#define OD_REPLAY_SYSCALLS_USAGE_H

#include "kernel/user/replay/base/world.h"

void od_tell_usage(struct od_task *task);
void od_tell_ticks(struct od_task *task);
/* What a wait says that @child has used, in scratch memory. */
struct rusage *od_usage_of_child(const struct od_process *child);
/* @parent has reaped a child that used this much. */
void od_add_child_usage(struct od_process *parent, const struct rusage *usage, bool as_recorded);

#endif
