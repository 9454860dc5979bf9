/* SPDX-License-Identifier: MIT */
/* What follows for a process when it does not make a call that the recorded one made. */
#ifndef OD_REPLAY_SYSCALLS_MISSES_H
#define OD_REPLAY_SYSCALLS_MISSES_H

#include "kernel/user/replay/base/world.h"

/* @step, which succeeded, has been deleted. */
void od_miss_call(struct od_task *task, const struct od_step *step);

#endif
