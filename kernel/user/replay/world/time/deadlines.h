/* SPDX-License-Identifier: MIT */
/* The replay's time is CLOCK_MONOTONIC, as the order has it. */
#ifndef OD_REPLAY_TIME_DEADLINES_H
#define OD_REPLAY_TIME_DEADLINES_H

#include "kernel/user/replay/base/world.h"

/* What to add to CLOCK_MONOTONIC. */
__u64 od_clock_offset(int clock);
/* The time, or a later one that the process has read. */
__u64 od_time_seen(const struct od_process *process, __u64 time);
/* When a wait of @nanoseconds from now, or until that time on @clock, would end. */
__u64 od_deadline(struct od_task *task, __u64 nanoseconds, bool absolute, int clock);

#endif
