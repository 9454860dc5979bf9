/* SPDX-License-Identifier: MIT */
/* The values of deleted reads of the clock and of randomness. */
#ifndef OD_REPLAY_TIME_POOL_H
#define OD_REPLAY_TIME_POOL_H

#include "kernel/user/replay/base/world.h"

/* A time from before a wait for readiness is no answer for a read of the clock after it. */
void od_expire_pooled_times(const struct od_step *step);
/* Keeps the value of a deleted clock or random read, for a call that has only moved. */
void od_pool_step(struct od_task *task, const struct od_step *step);
/* Takes a deleted clock or random read like the current call from the pool, or returns NULL. */
const struct od_step *od_take_pooled(struct od_task *task);

#endif
