// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/signals.h"
#include "kernel/core/key.h"
#include "kernel/user/bpf.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/effects.h"
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/user/replay/world/time/deadlines.h"

#include <linux/audit.h>

static bool is_target(const struct od_task *task, const struct od_process *process, long pid)
{
	if (pid > 0)
		return process->pid == pid;
	return pid == -1 ? process != task->process
			 : process->pgid == (-pid ?: task->process->pgid);
}

static bool has_no_victim(struct od_task *task)
{
	(void)task;
	for_each_task(victim)
		if (victim->process->fate == OD_DOOMED && victim->state == OD_BLOCKED &&
		    !od_has_steps(victim->process))
			return false;
	return true;
}

/* Returns how many processes it reached. */
static int send_to_targets(struct od_task *task, const siginfo_t *info, bool as_recorded)
{
	const struct od_call *call = &task->call;
	__u32 tid = call->number == __NR_tkill ? call->args[0]
		    : call->number == __NR_tgkill || call->number == __NR_rt_tgsigqueueinfo
			    ? call->args[1]
			    : 0;
	long pid = task->objects[0] ? task->objects[0]->pid
		   : tid	    ? __INT_MAX__
				    : (long)call->args[0];
	int reached = 0;

	for_each_task(thread)
		if (tid && thread->tid == tid)
			pid = thread->process->pid;
	for_each_process(process) {
		if (!is_target(task, process, pid))
			continue;
		reached++;
		if (info->si_signo)
			od_post_signal(process, tid, info, as_recorded);
	}
	return reached;
}

/* Whether the recording shows that a process outside it, or a group, was there. */
static bool is_known_outside(int target)
{
	if (target == (int)od_facts->ppid || target == -(int)od_facts->pgid || target == -1)
		return true;
	for (__u64 signal = 0; signal <= OD_SIGNALS; signal++) {
		const __u64 args[6] = { target, signal };
		const struct od_plan_key *key = od_find_key(
			od_call_key(od_row_of(__NR_kill, args), __NR_kill, args, (__u32[6]){ 0 }));
		const struct od_step *step = key ? od_step_at(key->last) : NULL;

		if (step && (int)od_arg_of(step, 0) == target && !od_result_of(step))
			return true;
	}
	return false;
}

static long signal_nobody(struct od_task *task)
{
	int target = od_outside_target(&task->call, task->process, task->objects[0]);
	const struct od_step *like = od_like_step(task);

	if (!target || od_world->live)
		return -ESRCH;
	if (like && od_arg_of(like, 0) == task->call.args[0])
		return od_result_of(like);
	if (!is_known_outside(target))
		od_guess("process %d, which is not in the recording, was there to take a signal",
			 target);
	return 0;
}

void od_replay_kill(struct od_task *task)
{
	struct od_call *call = &task->call;
	int given = od_find_arg(call->row, OD_ARG_IN, 0);
	__u32 signal = call->args[od_find_arg(call->row, OD_ARG_SIGNAL, 0)];
	bool as_recorded = task->step && !task->replaced;
	siginfo_t info = { .si_code = call->number == __NR_kill ? SI_USER : SI_TKILL };

	call->result = as_recorded ? od_result_of(task->step) : signal > OD_SIGNALS ? -EINVAL : 0;
	if (call->number == __NR_pidfd_send_signal &&
	    !(task->objects[0] && task->objects[0]->pid)) {
		call->result = task->step ? od_result_of(task->step) : -EBADF;
		return;
	}
	if (call->result || (!od_mutated() && signal != SIGKILL))
		return;
	info.si_pid = task->process->pid;
	info.si_uid = task->process->uids[0];
	if (given >= 0 && od_input(call, given))
		info = *(siginfo_t *)od_input(call, given);
	info.si_signo = signal;
	if (!send_to_targets(task, &info, as_recorded) && !as_recorded)
		call->result = signal_nobody(task);
	if (signal == SIGKILL)
		od_wait_for(task, (struct od_wait){ has_no_victim, OD_NEVER, .deaf = true,
						    .what = "its victim" });
}

static bool has_awaited_signal(struct od_task *task)
{
	return od_find_pending(task, ~task->wait.values[0], true);
}

/* Whether the signal that the matched wait took is there to take. */
static bool was_sent_again(struct od_task *task)
{
	const struct od_item *item = od_item_of(task->step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	const siginfo_t *info = item && item->size == sizeof(*info) ? od_item_data(item) : NULL;
	__u64 signal = od_result_of(task->step);

	if (!od_mutated() || !info || signal - 1 >= OD_SIGNALS || info->si_code > 0 ||
	    info->si_code == SI_TIMER || !od_find_process(info->si_pid))
		return true;
	return task->process->credit[signal]-- > 0;
}

void od_replay_sigwait(struct od_task *task)
{
	struct od_call *call = &task->call;
	const __u64 *set = call->number == __NR_rt_sigtimedwait ? od_input(call, 0) : NULL;
	const struct timespec *timeout = set ? od_input(call, 2) : NULL;
	struct od_wait wait = { set ? has_awaited_signal : NULL, OD_NEVER, .outside = true,
				.what = "a signal", .values = { set ? *set : 0 } };
	siginfo_t *info = od_room(sizeof(*info));

	task->wait = wait;
	if (task->step && !(set && has_awaited_signal(task)) && was_sent_again(task))
		return od_answer_from(task, task->step);
	if (timeout)
		wait.deadline = od_deadline(task, od_nanoseconds(timeout), false, CLOCK_MONOTONIC);
	switch (od_wait_for(task, wait)) {
	case OD_WAKE_READY:
		*info = od_dequeue_signal(od_find_pending(task, ~*set, true));
		od_answer(call, OD_SLOT_OTHER, info, sizeof(*info));
		call->result = info->si_signo;
		return;
	case OD_WAKE_TIMEOUT:
		call->result = -EAGAIN;
		return;
	case OD_WAKE_SIGNAL:
		call->result = -EINTR;
	}
}
