// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/wait.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/syscalls/signals.h"
#include "kernel/user/replay/syscalls/usage.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/jobs.h"
#include "kernel/user/replay/world/process/tasks.h"

#include <linux/wait.h>

#define NEWS (WEXITED | WSTOPPED | WCONTINUED)
#define WAIT4_OPTIONS (WNOHANG | WUNTRACED | WCONTINUED | __WNOTHREAD | __WCLONE | __WALL)

static const struct od_object *pidfd_of(const struct od_task *task)
{
	const struct od_call *call = &task->call;

	return call->number == __NR_waitid && call->args[0] == P_PIDFD
		       ? od_object_at(task, call->args[1])
		       : NULL;
}

/* As wait4 spells it: a pid, -1 for any child, or minus a process group. */
static long wanted_by(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	long wanted = call->args[0];

	if (pidfd_of(task))
		return pidfd_of(task)->pid ?: -1l;
	if (call->number == __NR_waitid)
		wanted = wanted == P_PID    ? (long)call->args[1]
			 : wanted == P_PGID ? -(long)call->args[1]
					    : -1;
	return wanted ?: -(long)task->process->pgid;
}

/* As waitid spells them. */
static int options_of(const struct od_call *call)
{
	return call->number == __NR_waitid ? call->args[3] : call->args[2] | WEXITED;
}

static long refuse(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	int type = call->args[0], id = call->args[1];

	if (call->number == __NR_wait4)
		return call->args[2] & ~WAIT4_OPTIONS ? -EINVAL : 0;
	if (options_of(call) & ~(WAIT4_OPTIONS | WEXITED | WNOWAIT) || !(options_of(call) & NEWS) ||
	    (__u32)type > P_PIDFD || (type != P_ALL && id < (type == P_PID)))
		return -EINVAL;
	return type == P_PIDFD && !(pidfd_of(task) && pidfd_of(task)->pid) ? -EBADF : 0;
}

static bool has_news(const struct od_process *child, int options)
{
	int change = child->notices.change;

	if (child->ended)
		return options & WEXITED;
	return change && options & (change == OD_CONTINUED ? WCONTINUED : WSTOPPED);
}

static bool fits(const struct od_task *task, const struct od_process *child, bool needs_news)
{
	int options = options_of(&task->call);

	if (!(options & __WALL) && (child->exit_signal != SIGCHLD) != !!(options & __WCLONE))
		return false;
	if (options & __WNOTHREAD && child->creator != task)
		return false;
	return has_news(child, options) || (!needs_news && !child->ended);
}

/* The oldest child that the current call may report: now, or unless it @needs_news, some time. */
static struct od_process *find_child(const struct od_task *task, long wanted, bool needs_news)
{
	struct od_process *named = wanted > 0 ? od_find_process(wanted) : NULL;

	if (wanted > 0)
		return named && named->parent == task->process && fits(task, named, needs_news)
			       ? named
			       : NULL;
	for_each_child(child, task->process) {
		if ((wanted == -1 || -wanted == child->pgid) && fits(task, child, needs_news))
			return child;
	}
	return NULL;
}

static bool is_over(struct od_task *task)
{
	long wanted = task->wait.values[0];

	return find_child(task, wanted, true) || !find_child(task, wanted, false);
}

bool od_wait_ends_sooner(const struct od_task *task, const struct od_step *step)
{
	__u64 recorded = od_arg_of(step, od_step_event(step)->number == __NR_waitid ? 3 : 2);

	return options_of(&task->call) & WNOHANG && !(recorded & WNOHANG) &&
	       !find_child(task, wanted_by(task), true) && find_child(task, wanted_by(task), false);
}

/* Gives the child's use of the machine, and takes its news. */
static void collect(struct od_task *task, struct od_process *child, const struct od_step *step)
{
	const struct od_item *item = od_item_of(step, OD_ITEM_OUTPUT, OD_SLOT_OTHER + 1);
	const struct rusage *usage =
		item && item->size == sizeof(*usage) ? od_item_data(item) : NULL;
	struct od_call *call = &task->call;

	if (!usage && od_mutated()) {
		usage = od_usage_of_child(child);
		od_answer(call, OD_SLOT_OTHER + 1, usage, sizeof(*usage));
	}
	child->notices.is_overdue = child->ended;
	if (options_of(call) & WNOWAIT)
		return;
	child->notices.change = 0;
	if (!step && !child->ended)
		return;
	if (usage)
		od_add_child_usage(task->process, usage, child->recorded);
	od_reap(child);
}

static void report(struct od_task *task, struct od_process *child)
{
	struct od_call *call = &task->call;
	siginfo_t *info = memset(od_room(sizeof(*info)), 0, sizeof(*info));
	int *status = od_room(sizeof(*status));

	od_for_each_bit(slot, call->has_output) call->outputs[slot].stored = 0;
	call->result = call->number == __NR_waitid || !child ? 0 : child->pid;
	if (child) {
		*status = child->ended ? child->status : child->notices.change;
		*info = od_child_info(child, *status);
		collect(task, child, NULL);
	}
	if (call->number == __NR_waitid)
		od_answer(call, OD_SLOT_OTHER, info, offsetof(siginfo_t, si_utime));
	else if (child)
		od_answer(call, OD_SLOT_OTHER, status, sizeof(*status));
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
	*status = info->si_code == CLD_EXITED	   ? info->si_status << 8
		  : info->si_code <= CLD_DUMPED	   ? info->si_status
		  : info->si_code == CLD_CONTINUED ? OD_CONTINUED
						   : OD_STOPPED_BY(info->si_status);
	return info->si_pid;
}

static bool asks_the_same(const struct od_task *task)
{
	__u64 recorded = task->call.number == __NR_waitid ? od_arg_of(task->step, 3)
							  : od_arg_of(task->step, 2) | WEXITED;

	return !((options_of(&task->call) ^ recorded) & (NEWS | __WCLONE | __WALL));
}

static bool names_the_same(const struct od_task *task)
{
	const struct od_call *call = &task->call;

	return call->args[0] == od_arg_of(task->step, 0) &&
	       (call->number == __NR_wait4 || call->args[0] == P_ALL ||
		call->args[1] == od_arg_of(task->step, 1));
}

/* The recorded wait reported no child. One that ends as recorded is left for the wait that did. */
static bool finds_nothing_again(const struct od_task *task, long wanted)
{
	const struct od_process *child = find_child(task, wanted, true);
	long result = od_result_of(task->step);

	if (od_is_interrupted(result))
		return true;
	if (result || !(options_of(&task->call) & WNOHANG))
		return false;
	if (!child)
		return find_child(task, wanted, false);
	return !(child->ended ? child->added || child->notices.is_overdue
			      : child->notices.change_added) &&
	       names_the_same(task) && asks_the_same(task);
}

/* Whether @child has stopped or gone on as the recorded wait said. The outside may have caused it.
 */
static bool changes_again(const struct od_task *task, struct od_process *child, int status)
{
	struct od_notices *notices = &child->notices;
	bool is_stop = status != OD_CONTINUED;

	if (child->ended)
		return false;
	if (notices->change != status && od_is_sent_inside(is_stop ? status >> 8 & 0xff : SIGCONT))
		return false;
	notices->stopped_as_recorded = is_stop && !notices->stopped;
	if (!(options_of(&task->call) & WNOWAIT))
		notices->change = 0;
	return true;
}

/* Linux reports the oldest child first. */
static bool is_overtaken(const struct od_task *task, long wanted, const struct od_process *child)
{
	const struct od_process *first = find_child(task, wanted, true);

	return first && first != child && first->notices.is_overdue;
}

/* Returns true if the recorded answer holds. Otherwise it may narrow *@wanted. */
static bool follow_recording(struct od_task *task, long *wanted)
{
	int status;
	__u32 pid = recorded_child(task->step, &status);
	struct od_process *child = pid ? od_find_process(pid) : NULL;

	od_answer_from(task, task->step);
	if (!pid)
		return !od_mutated() || finds_nothing_again(task, *wanted);
	if (!child || child->parent != task->process)
		return !od_mutated();
	if (od_mutated() && (!asks_the_same(task) || is_overtaken(task, *wanted, child) ||
			     (*wanted != -1 && *wanted != pid && -*wanted != child->pgid)))
		return false;
	if ((status & 0x7f) == OD_STOPPED_BY(0))
		return !od_mutated() || changes_again(task, child, status);
	/* With no status to go by, a child that is still there may only have stopped. */
	if (!od_output(&task->call, OD_SLOT_OTHER) &&
	    options_of(&task->call) & (WUNTRACED | WCONTINUED) && !child->ended)
		return true;
	od_end_if_vanished(child);
	/* Nobody waits for it if SIGCHLD is ignored. */
	if (!od_find_process(pid))
		return !od_mutated();
	if (child->vanished)
		child->status = status;
	if (od_mutated() && (!child->ended || (od_output(&task->call, OD_SLOT_OTHER) &&
					       (child->status ^ status) & ~0x80))) {
		*wanted = pid;
		return false;
	}
	collect(task, child, task->step);
	return true;
}

void od_miss_wait(const struct od_step *step)
{
	int status;
	struct od_process *child = od_find_process(recorded_child(step, &status));

	if (child)
		child->notices.is_overdue = child->ended;
}

void od_replay_wait(struct od_task *task)
{
	struct od_call *call = &task->call;
	long wanted = wanted_by(task);
	bool hangs = !(options_of(call) & WNOHANG);
	bool refuses =
		hangs && pidfd_of(task) && pidfd_of(task)->descriptor.open_flags & O_NONBLOCK;
	struct od_process *child;

	/* Of a pidfd from outside, only the recording knows. */
	call->result = task->step && (!od_mutated() || (pidfd_of(task) && !pidfd_of(task)->pid))
			       ? 0
			       : refuse(task);
	if (call->result || (task->step && follow_recording(task, &wanted)))
		return;
	if (hangs && !refuses &&
	    od_wait_for(task, (struct od_wait){ is_over, OD_NEVER, .what = "a child to end",
						.values = { wanted } }) == OD_WAKE_SIGNAL) {
		od_for_each_bit(slot, call->has_output) call->outputs[slot].stored = 0;
		call->result = OD_RESTART;
		return;
	}
	child = find_child(task, wanted, true);
	task->replaced |= !!child;
	report(task, child);
	if (child)
		return;
	if (!find_child(task, wanted, false)) {
		call->result = -ECHILD;
		return;
	}
	call->result = refuses ? -EAGAIN : 0;
	od_idle(task);
}
