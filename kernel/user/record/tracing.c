// SPDX-License-Identifier: MIT
/*
 * A tracer would see the engine's traps and calls among its tracee's own. So a traced process
 * leaves the recording at its next exec, where debuggers start their work.
 */
#include "kernel/user/record/task.h"

#include <linux/ptrace.h>

static __u32 *entry_of(__u32 pid)
{
	return &od_common()->traced[pid % od_count(od_common()->traced)];
}

bool od_record_tracing(struct od_task *task)
{
	struct od_call *call = &task->call;

	/* Until the parent expects it, a stop at one of the engine's traps could last for ever. */
	if (call->args[0] == PTRACE_TRACEME) {
		call->result = od_is_traced(task->process) ? -EPERM : 0;
		task->process->awaits_tracer = task->process->pid;
		return true;
	}
	if (call->args[0] != PTRACE_ATTACH && call->args[0] != PTRACE_SEIZE &&
	    call->args[0] != PTRACE_DETACH)
		return false;
	od_perform(task);
	if (!call->result)
		od_store(entry_of(call->args[1]),
			 call->args[0] == PTRACE_DETACH ? 0 : call->args[1]);
	return true;
}

bool od_is_traced(const struct od_process *process)
{
	return process->awaits_tracer == process->pid ||
	       od_load(entry_of(process->pid)) == process->pid;
}

bool od_meet_tracer(struct od_process *process)
{
	/* The first process is the drain's child, and the drain traces nothing. */
	return process->awaits_tracer == process->pid && process->pid != od_facts->pid &&
	       !od_sys(ptrace, PTRACE_TRACEME);
}

void od_forget_tracer(__u32 pid)
{
	od_swap_if(entry_of(pid), pid, 0);
}
