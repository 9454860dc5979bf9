/* SPDX-License-Identifier: MIT */
/* Timers that outlast the log. */
#ifndef OD_REPLAY_MODES_LIVE_TIMERS_H
#define OD_REPLAY_MODES_LIVE_TIMERS_H

#include "kernel/user/replay/base/world.h"

/* Keeps track of a timer that the current call, which succeeded, made or changed. */
void od_note_timer(struct od_task *task);
/* Arms the timers that were set when the log ended. */
void od_revive_timers(void);
/* Returns false if the current call is not about a timer. */
bool od_live_timer(struct od_task *task);
/* Sends the signals that are due. Returns when the next one is. */
__u64 od_fire_timers(void);

#endif
