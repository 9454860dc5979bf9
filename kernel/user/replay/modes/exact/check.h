/* SPDX-License-Identifier: MIT */
/* Compares the program's memory with the sums that `record --check` logged. */
#ifndef OD_REPLAY_MODES_EXACT_CHECK_H
#define OD_REPLAY_MODES_EXACT_CHECK_H

#include "kernel/user/replay/base/world.h"

/* Ends an exact replay if @step, which the task has just reached, has sums of other memory. */
void od_check_memory(struct od_task *task, const struct od_step *step);

#endif
