/* SPDX-License-Identifier: MIT */
/* Randomness under a change: each recorded value is given once at most, and the rest is fresh. */
#ifndef OD_REPLAY_TIME_RANDOM_H
#define OD_REPLAY_TIME_RANDOM_H

#include "kernel/user/replay/base/steps.h"

/* Whether recorded values may go to other calls than their own. */
bool od_reuses_randomness(void);
/* @step is a draw, or an exec with its AT_RANDOM. */
bool od_is_spent(const struct od_step *step);
/* Returns false if it has been spent before. */
bool od_spend(const struct od_step *step);
void od_fill_random(void *bytes, __u64 size);

#endif
