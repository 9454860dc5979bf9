/* SPDX-License-Identifier: MIT */
/*
 * Futexes that inherit priority, built on plain ones. The kernel would hand such a lock over by
 * storing to it at no sync point. These work as locks, but lend no priority.
 */
#ifndef OD_INHERIT_H
#define OD_INHERIT_H

#include "kernel/user/sys.h"

enum od_inherit {
	OD_NOT_INHERITING, /* the call is some other */
	OD_INHERIT_DONE, /* the result is in @regs, and there is no event */
	OD_INHERIT_WAITS, /* @args are those of a plain wait */
	OD_INHERIT_WAKES, /* @args are those of a plain wake */
};

/* Does the call's stores, while the task still owns its memory. */
enum od_inherit od_inherit_begin(struct od_registers *regs, __u64 *args, __u32 tid);

/* Turns the plain call's result in @regs into the program's, or has it try again. */
void od_inherit_end(enum od_inherit step, struct od_registers *regs);

#endif
