/* SPDX-License-Identifier: MIT */
/* Bends the recorded order where a change needs that. */
#ifndef OD_REPLAY_MODES_MUTATED_ORDER_H
#define OD_REPLAY_MODES_MUTATED_ORDER_H

#include "kernel/user/replay/base/world.h"

/* The task to run next, or NULL after making other progress. */
struct od_task *od_choose_task(void);
/* If an answer is overdue and the current call asks for input, first lets the others finish. */
void od_hold_input_back(struct od_task *task);
/* The order has reached a step that no task waits for. Returns NULL after making progress. */
struct od_task *od_bend_order(struct od_task *owner, const struct od_step *head);

#endif
