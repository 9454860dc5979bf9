/* SPDX-License-Identifier: MIT */
/* Who runs in a steady replay, and when its clock moves. */
#ifndef OD_REPLAY_MODES_STEADY_SCHEDULE_H
#define OD_REPLAY_MODES_STEADY_SCHEDULE_H

#include "kernel/user/replay/base/world.h"

struct od_task *od_steady_choose(void);
/* At each event. */
void od_steady_arrive(struct od_task *task);
/* Carries out a sched_yield. Returns false for any other call. */
bool od_steady_yield(struct od_task *task);
void od_steady_preempt(struct od_task *task);

#endif
