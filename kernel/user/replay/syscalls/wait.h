/* SPDX-License-Identifier: MIT */
/* wait4 and waitid. The recording says which child comes next, and the child says how it ended. */
#ifndef OD_REPLAY_SYSCALLS_WAIT_H
#define OD_REPLAY_SYSCALLS_WAIT_H

#include "kernel/user/replay/base/world.h"

/* Whether the current call will not wait for a child, where @step did and there is none yet. */
bool od_wait_ends_sooner(const struct od_task *task, const struct od_step *step);
/* @step, one of them, was deleted. */
void od_miss_wait(const struct od_step *step);
void od_replay_wait(struct od_task *task);

#endif
