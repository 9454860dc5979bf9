/* SPDX-License-Identifier: MIT */
/* Follows the recorded order to the end of the replay. */
#ifndef OD_REPLAY_PROCESS_ORDER_H
#define OD_REPLAY_PROCESS_ORDER_H

#include "kernel/user/replay/base/world.h"

/* Counts a timeout that the log did not lead to. Returns false once there have been too many. */
bool od_allow_overtime(void);
/* The task that the recorded order wants, or NULL after making other progress. */
struct od_task *od_follow_order(void);

#endif
