/* SPDX-License-Identifier: MIT */
/* Calls that read a clock, sleep or ask for randomness. */
#ifndef OD_REPLAY_SYSCALLS_CLOCK_H
#define OD_REPLAY_SYSCALLS_CLOCK_H

#include "kernel/user/replay/base/world.h"

/* Whether @clock is one of Linux's, and counts no processor time. */
bool od_is_wall_clock(int clock);
void od_replay_clock(struct od_task *task);
/* Answers a read of a wall clock with the replay's own time. Returns false for any other. */
bool od_tell_present_time(struct od_call *call);
void od_replay_sleep(struct od_task *task);
void od_replay_random(struct od_task *task);

#endif
