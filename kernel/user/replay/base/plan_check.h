/* SPDX-License-Identifier: MIT */
/*
 * Checks the plan once, so that the rest of the replayer can follow its positions and numbers
 * without looking. What is inside an event, the log's reader has checked.
 */
#ifndef OD_REPLAY_BASE_PLAN_CHECK_H
#define OD_REPLAY_BASE_PLAN_CHECK_H

#include <linux/types.h>

/* Ends the replay unless od_plan, of @size bytes, is as kernel/abi/plan.h describes. */
void od_check_plan(__u64 size);

#endif
