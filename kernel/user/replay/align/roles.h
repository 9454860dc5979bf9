/* SPDX-License-Identifier: MIT */
/* Which recorded task a new one stands for. */
#ifndef OD_REPLAY_ALIGN_ROLES_H
#define OD_REPLAY_ALIGN_ROLES_H

#include "kernel/user/replay/base/world.h"

/* The step for a clone that fits @step, which is at hand: that one, a later one, or NULL. */
const struct od_step *od_cast(struct od_task *task, const struct od_step *step);
/* Whether @step is a clone that was left for a later one. */
bool od_is_reserved(const struct od_step *step);
/* @step has been matched, or else deleted. */
void od_review_step(const struct od_step *step, bool matched);
/* The current call has been added. */
void od_review_addition(const struct od_task *task);

#endif
