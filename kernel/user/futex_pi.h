/* SPDX-License-Identifier: MIT */
/*
 * Futexes that inherit priority, built on plain ones. The kernel would hand such a lock over by
 * storing to it at no sync point. These work as locks, but lend no priority.
 */
#ifndef OD_FUTEX_PI_H
#define OD_FUTEX_PI_H

#include "kernel/user/sys.h"

enum od_futex_pi {
	OD_NOT_PI, /* the call is some other */
	OD_PI_DONE, /* the result is in @regs, and there is no event */
	OD_PI_WAITS, /* @args are those of a plain wait */
	OD_PI_WAKES, /* @args are those of a plain wake */
};

/* Does the call's stores, while the task still owns its memory. */
enum od_futex_pi od_futex_pi_begin(struct od_registers *regs, __u64 *args, __u32 tid);

/* Turns the plain call's result in @regs into the program's, or has it try again. */
void od_futex_pi_end(enum od_futex_pi step, struct od_registers *regs);

#endif
