/* SPDX-License-Identifier: MIT */
/* Who runs where no recorded order says: each task in turn. */
#ifndef OD_REPLAY_SCHED_ROTATION_H
#define OD_REPLAY_SCHED_ROTATION_H

#include "kernel/user/replay/base/world.h"

/*
 * The first task that can run, going round from the one that ran last. If there is none, returns
 * NULL, and brings *@deadline forward to the first timeout.
 */
struct od_task *od_next_in_rotation(__u64 *deadline);
/* Whether the wait of any task is over, but for time. */
bool od_any_can_go_on(void);
/* Lets every other task that can run have its turn. */
void od_yield(struct od_task *task);

#endif
