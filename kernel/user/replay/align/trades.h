/* SPDX-License-Identifier: MIT */
/*
 * Lets the threads of a pool trade logs.
 *
 * In the replay of a parallel recording, a job may go to another thread than it did. That thread's
 * first call on the job's connection is then the next work (see work.h) in a sibling's log. From
 * there on, each of the two follows the other's log.
 */
#ifndef OD_REPLAY_ALIGN_TRADES_H
#define OD_REPLAY_ALIGN_TRADES_H

#include "kernel/user/replay/base/world.h"

/* Before the current call is aligned. A sibling that waited for a step is woken, and @traded. */
void od_trade_logs(struct od_task *task);
/* Some log has moved on. */
void od_review_trades(void);

#endif
