// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/wait.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/tasks.h"

#include <linux/wait.h>

#define STOPPED 0x7f

/* As wait4 spells it: a pid, -1 for any child, or minus a process group. */
static long wanted_by(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	long wanted = call->args[0];

	if (call->number == __NR_waitid && wanted == P_PIDFD && od_object_at(task, call->args[1]))
		return od_object_at(task, call->args[1])->pid ?: -1l;
	if (call->number == __NR_waitid)
		wanted = wanted == P_PID    ? (long)call->args[1]
			 : wanted == P_PGID ? -(long)call->args[1]
					    : -1;
	return wanted ?: -(long)task->process->pgid;
}

static struct od_process *find_child(const struct od_task *task, long wanted, bool ended)
{
	struct od_process *named = wanted > 0 ? od_find_process(wanted) : NULL;

	if (wanted > 0)
		return named && named->parent == task->process && (named->ended || !ended) ? named
											   : NULL;
	for_each_child(child, task->process) {
		if ((child->ended || !ended) && (wanted == -1 || -wanted == child->pgid))
			return child;
	}
	return NULL;
}

static bool has_news(struct od_task *task)
{
	long wanted = task->wait.values[0];

	return find_child(task, wanted, true) || !find_child(task, wanted, false);
}

static int options_of(const struct od_call *call)
{
	return call->args[call->number == __NR_waitid ? 3 : 2];
}

bool od_wait_ends_sooner(const struct od_task *task, const struct od_step *step)
{
	__u64 recorded = od_arg_of(step, od_step_event(step)->number == __NR_waitid ? 3 : 2);

	return options_of(&task->call) & WNOHANG && !(recorded & WNOHANG) &&
	       !find_child(task, wanted_by(task), true) && find_child(task, wanted_by(task), false);
}

static void reap(const struct od_call *call, struct od_process *child)
{
	if (!(options_of(call) & WNOWAIT))
		od_reap(child);
}

static void report(struct od_task *task, struct od_process *child)
{
	struct od_call *call = &task->call;
	siginfo_t *info = memset(od_room(sizeof(*info)), 0, sizeof(*info));

	call->result = call->number == __NR_waitid || !child ? 0 : child->pid;
	if (child) {
		info->si_signo = SIGCHLD;
		info->si_code = child->status & 0x7f ? CLD_KILLED : CLD_EXITED;
		info->si_pid = child->pid;
		info->si_uid = child->uids[0];
		info->si_status = child->status & 0x7f ?: child->status >> 8;
	}
	if (call->number == __NR_waitid)
		od_answer(call, OD_SLOT_OTHER, info, offsetof(siginfo_t, si_utime));
	else if (child)
		od_answer(call, OD_SLOT_OTHER, memcpy(info, &child->status, sizeof(int)),
			  sizeof(int));
	if (child)
		reap(call, child);
}

/* The child whose end, or stop, the step reported. */
static __u32 recorded_child(const struct od_step *step, int *status)
{
	const struct od_item *item = od_item_of(step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	const siginfo_t *info = item ? od_item_data(item) : NULL;

	*status = SIGKILL;
	if (od_step_event(step)->number == __NR_wait4) {
		if (item && item->size >= sizeof(*status))
			*status = *(const int *)info;
		return od_max(od_result_of(step), 0);
	}
	if (od_result_of(step) || !item || item->size < offsetof(siginfo_t, si_utime))
		return 0;
	*status = info->si_code == CLD_EXITED	? info->si_status << 8
		  : info->si_code <= CLD_DUMPED ? info->si_status
						: STOPPED;
	return info->si_pid;
}

/* Returns true if the recorded answer holds. Otherwise it may narrow *@wanted. */
static bool follow_recording(struct od_task *task, long *wanted)
{
	int status;
	__u32 pid = recorded_child(task->step, &status);
	struct od_process *child = pid ? find_child(task, pid, false) : NULL, *other;

	od_answer_from(task, task->step);
	if (!pid) {
		other = find_child(task, *wanted, task->call.result != -ECHILD);
		return !od_mutated() || od_is_interrupted(task->call.result) || !other ||
		       (task->call.result != -ECHILD && !other->added);
	}
	if (!child || (*wanted > 0 && *wanted != pid))
		return !od_mutated();
	if ((status & 0x7f) == STOPPED)
		return true;
	/* With no status to go by, a child that is still there may only have stopped. */
	if (!od_output(&task->call, OD_SLOT_OTHER) &&
	    options_of(&task->call) & (WUNTRACED | WCONTINUED) && !child->ended)
		return true;
	od_end_if_vanished(child);
	if (child->vanished)
		child->status = status;
	if (od_mutated() && (!child->ended || (od_output(&task->call, OD_SLOT_OTHER) &&
					       (child->status ^ status) & ~0x80))) {
		*wanted = pid;
		return false;
	}
	reap(&task->call, child);
	return true;
}

void od_replay_wait(struct od_task *task)
{
	struct od_call *call = &task->call;
	long wanted = wanted_by(task);
	struct od_process *child;

	if (task->step && follow_recording(task, &wanted))
		return;
	task->replaced = true;
	if (!(options_of(call) & WNOHANG) &&
	    od_wait_for(task, (struct od_wait){ has_news, OD_NEVER, .what = "a child to end",
						.values = { wanted } }) == OD_WAKE_SIGNAL) {
		call->result = OD_RESTART;
		return;
	}
	child = find_child(task, wanted, true);
	report(task, child);
	if (!child && !find_child(task, wanted, false))
		call->result = -ECHILD;
	else if (!child)
		od_idle(task);
}
