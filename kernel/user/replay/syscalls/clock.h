/* SPDX-License-Identifier: MIT */
/* Calls that read a clock, sleep, set a timer or ask for randomness. */
#ifndef OD_REPLAY_SYSCALLS_CLOCK_H
#define OD_REPLAY_SYSCALLS_CLOCK_H

#include "kernel/user/replay/base/world.h"

void od_replay_clock(struct od_task *task);
void od_replay_sleep(struct od_task *task);
/* Returns false unless the current call asks how long an added timer has left. */
bool od_tell_timer(struct od_task *task);
void od_replay_timer(struct od_task *task);
void od_replay_random(struct od_task *task);

#endif
