/* SPDX-License-Identifier: MIT */
/* Fires the timers that run, and ends the waits that time out. See world/time/timers.h. */
#ifndef OD_REPLAY_PROCESS_ALARMS_H
#define OD_REPLAY_PROCESS_ALARMS_H

#include "kernel/user/replay/base/world.h"

struct od_timer;

/* Fires those that are due by @time. Returns when the next is, or OD_NEVER. */
__u64 od_fire_timers(__u64 time);
/* Moves the time to the first deadline, unless that is after @limit. *@woken may be NULL. */
bool od_expire(__u64 limit, struct od_task **woken);
/* From here on the log no longer says when it fires. */
void od_take_over(struct od_timer *timer);
/* Likewise for all, at the end of the log. */
void od_take_over_all(void);
/* Fires those of the running task that count processor time, and are due. */
void od_fire_usage_timers(struct od_task *task);

#endif
