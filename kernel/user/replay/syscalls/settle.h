/* SPDX-License-Identifier: MIT */
/* What comes between the end of an event and the task's next stretch of code. */
#ifndef OD_REPLAY_SYSCALLS_SETTLE_H
#define OD_REPLAY_SYSCALLS_SETTLE_H

#include "kernel/user/replay/base/world.h"

/* Takes all that comes before the task's next stretch of code. */
void od_settle(struct od_task *task);

#endif
