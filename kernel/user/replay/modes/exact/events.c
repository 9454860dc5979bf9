// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/exact/events.h"
#include "kernel/user/bpf.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/modes/exact/exact.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/syscalls/handlers.h"
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/user/replay/world/process/tasks.h"

/* Where a filter killed the recorded thread alone, makes the call the exit that was logged. */
static void follow_killing(struct od_task *task, __u64 *number, __u64 *args)
{
	const struct od_step *step = od_next_step(task);
	__u32 status = od_is_event(step, OD_EVENT_SYSCALL, __NR_exit) ? od_arg_of(step, 0) : 0;

	if (status == od_kill_status(*number, SIGSYS) ||
	    status == od_kill_status(*number, SIGKILL)) {
		*number = __NR_exit;
		args[0] = status;
	}
}

static void differs(struct od_task *task)
{
	od_end(OD_END_DIVERGED, "%s gave task %u the result %ld, where the recording has %ld",
	       task->call.row->name, task->number, (long)task->call.result,
	       (long)od_result_of(task->step));
}

static const struct od_step *fault(struct od_task *task, siginfo_t *info)
{
	const struct od_step *step = od_next_step(task);
	char did[96];

	if (!step)
		od_park(task);
	if (!od_is_fault(step, info->si_signo)) {
		od_format(did, sizeof(did), "got signal %d for address 0x%lx at 0x%lx",
			  info->si_signo, (long)info->si_addr, (long)od_cpu()->regs.rip);
		od_diverge(task, did);
	}
	od_take_step(task);
	*info = *od_signal_of(step);
	return step;
}

/* It computes for long only where the recorded task did, or after its log has ended. */
static __u64 patience(const struct od_task *task)
{
	return od_next_step(task) ? OD_NEVER : OD_GRACE;
}

const struct od_events od_exact_events = {
	.rewrite = follow_killing,
	.carry_out = od_dispatch,
	.differs = differs,
	.fault = fault,
	.patience = patience,
	.stop = od_park,
};
