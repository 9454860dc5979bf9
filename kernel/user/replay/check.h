/* SPDX-License-Identifier: MIT */
#ifndef OD_REPLAY_CHECK_H
#define OD_REPLAY_CHECK_H

#include "kernel/user/replay/world.h"

/* Ends an exact replay if @step, which the task has just reached, has sums of other memory. */
void od_check_memory(struct od_task *task, const struct od_step *step);

#endif
