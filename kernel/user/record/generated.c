// SPDX-License-Identifier: MIT
#include "kernel/user/record/generated.h"
#include "kernel/user/record/turns.h"

#define CPUID_TRAP_CALLS 4096

static bool maps_code(const struct od_call *call)
{
	return (call->number == __NR_mmap || call->number == __NR_mprotect ||
		call->number == __NR_pkey_mprotect) &&
	       call->args[2] & PROT_EXEC;
}

void od_meet_code(struct od_task *task)
{
	if (task->traps || (task->meets_code && !maps_code(&task->call)))
		return;
	task->meets_code = true;
	if (!task->cpuid_trap_calls)
		od_trap_cpuid(true);
	if (od_parallel())
		task->cpuid_trap_calls = CPUID_TRAP_CALLS;
	else
		od_trap_counter(task->traps = true);
}
