/* SPDX-License-Identifier: MIT */
/* Timeouts and added alarms, in the replay's time. */
#ifndef OD_REPLAY_PROCESS_ALARMS_H
#define OD_REPLAY_PROCESS_ALARMS_H

#include "kernel/user/replay/base/world.h"

/* Sends the signals of added timers that are due by @time. Returns when the next one is. */
__u64 od_fire_alarms(__u64 time);
/* Lets the first timeout by @limit happen. Returns false if there is none. */
bool od_expire(__u64 limit, struct od_task **woken);

#endif
