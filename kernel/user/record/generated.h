/* SPDX-License-Identifier: MIT */
/*
 * The processor's traps, for rdtsc and cpuid in code that no file's sites describe.
 *
 * Linux rewrites a control register at each switch to or from a thread that has them, and in a
 * virtual machine that takes microseconds. With turns they stay set, as replay must be exact. A
 * parallel recording never traps rdtsc. It traps cpuid for a while after a thread learns of such
 * code or makes room for more, which is when a compiler asks what it may emit.
 */
#ifndef OD_RECORD_GENERATED_H
#define OD_RECORD_GENERATED_H

#include "kernel/user/record/task.h"

/* After a call in a process that generates code. */
void od_meet_code(struct od_task *task);

/* Before each call. */
static inline void od_age_cpuid_trap(struct od_task *task)
{
	if (task->cpuid_trap_calls && !--task->cpuid_trap_calls)
		od_trap_cpuid(false);
}

#endif
