/* SPDX-License-Identifier: MIT */
/* A replay with no changes: every event is its task's next step, or the replay has diverged. */
#ifndef OD_REPLAY_MODES_EXACT_EXACT_H
#define OD_REPLAY_MODES_EXACT_EXACT_H

#include "kernel/user/replay/base/world.h"

/* Ends an exact replay: the program @did something that its next step is not. */
void od_diverge(struct od_task *task, const char *did) __attribute__((noreturn));
void od_enter_exact_mode(void);

#endif
