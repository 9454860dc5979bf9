/* SPDX-License-Identifier: MIT */
/* Calls that make, set and ask about timers. See world/time/timers.h. */
#ifndef OD_REPLAY_SYSCALLS_TIMERS_H
#define OD_REPLAY_SYSCALLS_TIMERS_H

#include "kernel/user/replay/base/world.h"

void od_replay_timer(struct od_task *task);
/* getitimer, timer_gettime, timer_getoverrun and timerfd_gettime. */
void od_tell_timer(struct od_task *task);
/* @step, one of the first, was deleted. */
void od_miss_timer(struct od_task *task, const struct od_step *step);
/* The limit on the processor time of @process is not the recorded one. */
void od_limit_usage(struct od_process *process);

#endif
