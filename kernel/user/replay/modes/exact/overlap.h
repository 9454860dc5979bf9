/* SPDX-License-Identifier: MIT */
/*
 * Lets the processes of an exact replay run side by side.
 *
 * The log holds all that an exact replay's calls return. So the code of an independent task, which
 * shares its memory with no other, runs the same whenever it runs. Such a task is away, without
 * the run token, while it is in its own code. It also takes private steps ahead of the order: those
 * whose effects no other task can see, or can be put off.
 *
 * Invariant: the engine touches the arena only with the run token, and a step that is not private
 * is taken only at the head. Outputs, files and the report are thus the same in every run.
 */
#ifndef OD_REPLAY_MODES_EXACT_OVERLAP_H
#define OD_REPLAY_MODES_EXACT_OVERLAP_H

#include "kernel/user/replay/base/world.h"

bool od_is_independent(const struct od_task *task);
/* The task is about to run its code. If it is independent, it leaves the run token to others. */
void od_go_away(struct od_task *task);
bool od_is_away(void);
/* The program has entered the engine. Returns its task, once that has the run token. */
struct od_task *od_come_back(void);
/* The task cannot take its next step. Lets the order reach that, so that the first is reported. */
void od_await_divergence(struct od_task *task);
/* The replay is about to fail. Leaves it as it would be in every run. */
void od_order_failure(void);

#endif
