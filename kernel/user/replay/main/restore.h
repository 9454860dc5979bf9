/* SPDX-License-Identifier: MIT */
/* Brings a task to the state in the snapshot that the recording begins with. */
#ifndef OD_REPLAY_MAIN_RESTORE_H
#define OD_REPLAY_MAIN_RESTORE_H

#include "kernel/user/replay/base/world.h"

/* Carries out the task's next step, as if the program had made it. */
void od_restore(struct od_task *task);

/* The task's code has reached a sync point. Returns true if a start-up ends there for a window. */
bool od_leave_startup(struct od_task *task);

#endif
