// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <asm/unistd.h>

#include "kernel/core/interrupt.h"

typedef int peek_function(void *to, __u64 from, __u64 size);

/* @unit is that of the time's second field. */
static bool is_short(peek_function *peek, __u64 address, __u64 unit)
{
	__u64 time[2];

	return address && !peek(time, address, sizeof(time)) && time[0] <= 1 &&
	       time[1] <= (1 - time[0]) * OD_SECOND / unit;
}

static bool ends_within_a_second(__u64 number, const __u64 *args, peek_function *peek)
{
	switch (number) {
	case __NR_poll:
		return (__u32)args[2] * OD_MILLISECOND <= OD_SECOND;
	case __NR_epoll_wait:
	case __NR_epoll_pwait:
		return (__u32)args[3] * OD_MILLISECOND <= OD_SECOND;
	case __NR_select:
		return is_short(peek, args[4], OD_MICROSECOND);
	case __NR_nanosleep:
		return is_short(peek, args[0], 1);
	case __NR_clock_nanosleep:
	case __NR_ppoll:
		return is_short(peek, args[2], 1);
	case __NR_pselect6:
		return is_short(peek, args[4], 1);
	}
	return false;
}

static bool sets_mask(const struct od_row *row, __u64 number, const __u64 *args,
		      peek_function *peek)
{
	int arg = od_find_arg(row, OD_ARG_SIGMASK, 0);
	__u64 mask;

	/* This call has no register left, so it points to the mask's address. */
	if (number == __NR_pselect6)
		return args[5] && (peek(&mask, args[5], sizeof(mask)) || mask);
	return arg >= 0 && args[arg];
}

bool od_signal_goes_first(__u64 number, const __u64 *args, bool overdue, peek_function *peek)
{
	const struct od_row *row = od_row_of(number, args);
	int family = row->family;

	if ((family == OD_SLEEP || overdue) && ends_within_a_second(number, args, peek))
		return true;
	return family == OD_HANDLING || family == OD_EXEC || family == OD_EXIT ||
	       family == OD_CLONE || sets_mask(row, number, args, peek);
}
