/* SPDX-License-Identifier: MIT */
/*
 * Tells whether a changed program's tasks took turns just where the recorded ones did.
 *
 * The order is kept if every step is taken in its place, and tasks that share memory miss no
 * handover, stop or signal, and change places only at events that are surely the recorded ones.
 * What is in doubt counts as a change.
 */
#ifndef OD_REPLAY_MODES_MUTATED_THREAD_ORDER_H
#define OD_REPLAY_MODES_MUTATED_THREAD_ORDER_H

#include "kernel/user/replay/base/world.h"

/* @step has been matched, or else deleted. */
void od_check_step_order(const struct od_step *step, bool matched);
/* The task is about to run its own code. */
void od_check_turn(struct od_task *task);
/* The task was stopped by force, at a place that may not be the recorded one. */
void od_doubt_stop(const struct od_task *task);

#endif
