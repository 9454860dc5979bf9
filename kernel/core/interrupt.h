/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* When a signal, or a task that waits, may interrupt the program's code. */
#ifndef OD_INTERRUPT_H
#define OD_INTERRUPT_H

#include "kernel/core/call.h"

/* A signal that has waited for longer came well before the call that the task has reached. */
#define OD_OVERDUE OD_MILLISECOND

/* Code with no sync point gets at least this much processor time before a forced stop. */
#define OD_MIN_STRETCH (20 * OD_MILLISECOND)

/* Code runs this many times as long as stops take. */
#define OD_STOP_SHARE 25

static inline __u64 od_longest_stretch(__u64 least, __u64 stop_cost)
{
	return od_max(least, OD_STOP_SHARE * stop_cost);
}

/*
 * A signal that came during the program's code is usually handed over after the next call, which
 * it may cut short. Before the call, the handler could set a flag that the program has just
 * checked, and the program would sleep through it. But a short sleep does no such harm, nor does
 * a short wait if the signal is @overdue. And some calls change who gets a signal.
 *
 * @peek is like od_peek, and may also fail for memory that the task does not own.
 */
bool od_signal_goes_first(__u64 number, const __u64 *args, bool overdue,
			  int (*peek)(void *to, __u64 from, __u64 size));

#endif
