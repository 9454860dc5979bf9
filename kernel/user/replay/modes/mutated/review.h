/* SPDX-License-Identifier: MIT */
/* Tells the world of each step that a changed replay has passed. */
#ifndef OD_REPLAY_MODES_MUTATED_REVIEW_H
#define OD_REPLAY_MODES_MUTATED_REVIEW_H

#include "kernel/user/sys.h"

struct od_step;

/* @step has been matched, or else deleted. */
void od_review(const struct od_step *step, bool matched);
/* No call will do what @step did. What it would have brought in stays in the world. */
void od_abandon(const struct od_step *step);

#endif
