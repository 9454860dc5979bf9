// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/time/deadlines.h"
#include "kernel/core/key.h"

#define TIMER_SLACK (50 * OD_MICROSECOND)

__u64 od_clock_offset(int clock)
{
	bool real = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ||
		    clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI;

	return real ? od_facts->realtime - od_facts->monotonic : 0;
}

__u64 od_time_seen(const struct od_process *process, __u64 time)
{
	const __u64 *seen = process->clock_seen, real = od_clock_offset(CLOCK_REALTIME);

	return od_max(od_max(time, seen[CLOCK_MONOTONIC]),
		      od_max(seen[CLOCK_REALTIME], real) - real);
}

__u64 od_deadline(struct od_task *task, __u64 nanoseconds, bool absolute, int clock)
{
	if (absolute)
		return od_max(nanoseconds, od_clock_offset(clock)) - od_clock_offset(clock);
	return od_time_seen(task->process, task->entered) + nanoseconds + TIMER_SLACK;
}
