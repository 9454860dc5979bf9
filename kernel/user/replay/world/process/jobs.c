// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/process/jobs.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/process/signals.h"

siginfo_t od_child_info(const struct od_process *child, int status)
{
	siginfo_t info = { .si_signo = SIGCHLD };

	info.si_pid = child->pid;
	info.si_uid = child->uids[0];
	if (status == OD_CONTINUED)
		info.si_code = CLD_CONTINUED, info.si_status = SIGCONT;
	else if ((status & 0xff) == OD_STOPPED_BY(0))
		info.si_code = CLD_STOPPED, info.si_status = status >> 8;
	else if (status & 0x7f)
		info.si_code = status & 0x80 ? CLD_DUMPED : CLD_KILLED,
		info.si_status = status & 0x7f;
	else
		info.si_code = CLD_EXITED, info.si_status = status >> 8;
	return info;
}

static void change(struct od_process *process, int status, bool as_recorded)
{
	siginfo_t info = od_child_info(process, status);
	struct od_process *parent = process->parent;

	process->notices.stopped = status != OD_CONTINUED && !as_recorded;
	process->notices.stopped_as_recorded = status != OD_CONTINUED && as_recorded;
	process->notices.change = status;
	process->notices.change_added = !as_recorded;
	if (parent && !as_recorded && !(parent->actions.of[SIGCHLD].sa_flags & SA_NOCLDSTOP))
		od_post_signal(parent, 0, &info, false);
	od_stir();
}

/* Whether no shell is there to continue the group. The first process's has one if it has a job. */
static bool is_orphaned(__u32 group)
{
	for_each_process(member) {
		const struct od_process *parent = member->parent;

		if (member->pgid != group || member->ended)
			continue;
		if (parent ? parent->pgid != group && parent->sid == member->sid
			   : group == od_facts->pgid && group != od_facts->sid)
			return false;
	}
	return true;
}

static bool is_stopped(const struct od_process *process)
{
	return process->notices.stopped || process->notices.stopped_as_recorded;
}

void od_stop_process(struct od_process *process, int signal, bool as_recorded)
{
	/* The outside may have continued it since a recorded stop. */
	if (!process->notices.stopped && (signal == SIGSTOP || !is_orphaned(process->pgid)))
		change(process, OD_STOPPED_BY(signal), as_recorded);
}

void od_continue_process(struct od_process *process, bool as_recorded)
{
	if (is_stopped(process))
		change(process, OD_CONTINUED, as_recorded && !process->notices.stopped);
}

static bool may_run(struct od_task *task)
{
	return !task->process->notices.stopped || task->process->fate == OD_DOOMED;
}

void od_stay_stopped(struct od_task *task)
{
	od_wait_for(task, (struct od_wait){ may_run, OD_NEVER, .deaf = true, .what = "SIGCONT" });
}
