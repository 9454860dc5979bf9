// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/signals.h"
#include "kernel/core/key.h"
#include "kernel/user/bpf.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/ids.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/effects.h"
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/user/replay/world/time/deadlines.h"
#include "kernel/user/replay/world/time/timers.h"

#include <linux/audit.h>

static bool is_in_group(const struct od_task *task, const struct od_process *process, long pid)
{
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

/* The thread that the call is for, or 0. */
static int thread_named(const struct od_call *call)
{
	if (call->number == __NR_tgkill || call->number == __NR_rt_tgsigqueueinfo)
		return call->args[1];
	return call->number == __NR_tkill ? call->args[0] : 0;
}

static bool has_full_queue(const struct od_process *process, const siginfo_t *info)
{
	__u64 count = 0;

	if (info->si_signo < SIGRTMIN || info->si_code == SI_USER || !process->threads)
		return false;
	od_pending_signals(process->threads, &count);
	return count >= process->limits[RLIMIT_SIGPENDING].rlim_cur;
}

static long send_to(struct od_process *process, __u32 tid, const siginfo_t *info, bool as_recorded)
{
	if (!as_recorded && has_full_queue(process, info))
		return -EAGAIN;
	if (info->si_signo)
		od_post_signal(process, tid, info, as_recorded);
	return 0;
}

/* Returns -ESRCH if it reaches nobody in the replay. */
static long send_to_targets(struct od_task *task, const siginfo_t *info, bool as_recorded)
{
	const struct od_call *call = &task->call;
	long pid = task->objects[0] ? task->objects[0]->pid : (long)call->args[0], result = -ESRCH;
	int tid = thread_named(call);
	struct od_process *process = pid > 0 && !tid ? od_find_process(pid) : NULL;
	const struct od_task *thread = pid > 0 && !process ? od_find_task(tid ?: pid) : NULL;

	if (thread && (!tid || call->number == __NR_tkill || thread->process->pid == pid))
		process = thread->process;
	if (pid > 0)
		return process ? send_to(process, tid, info, as_recorded) : -ESRCH;
	for_each_process(member) {
		if (is_in_group(task, member, pid))
			result = send_to(member, 0, info, as_recorded);
	}
	return result;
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

	if (!target || od_world->live ||
	    (target != -1 && od_is_own_id(target < 0 ? -target : target)))
		return -ESRCH;
	if (like && od_arg_of(like, 0) == task->call.args[0])
		return od_result_of(like);
	if (!is_known_outside(target))
		od_guess("process %d, which is not in the recording, was there to take a signal",
			 target);
	return 0;
}

static long refuse_kill(const struct od_task *task, __u32 signal, const siginfo_t *given)
{
	const struct od_call *call = &task->call;
	const struct od_object *pidfd = task->objects[0];
	bool by_pidfd = call->number == __NR_pidfd_send_signal;
	bool by_thread = call->number == __NR_tkill || call->number == __NR_tgkill ||
			 call->number == __NR_rt_tgsigqueueinfo;
	int target = by_thread ? thread_named(call) : pidfd ? (int)pidfd->pid : (int)call->args[0];

	if (by_pidfd && !(pidfd && pidfd->pid))
		return call->args[3] ? -EINVAL : -EBADF;
	if (!given && !by_pidfd && od_find_arg(call->row, OD_ARG_IN, 0) >= 0)
		return -EFAULT;
	if (signal > OD_SIGNALS || (by_thread && (target <= 0 || (int)call->args[0] <= 0)) ||
	    (by_pidfd && (call->args[3] || (given && (__u32)given->si_signo != signal))))
		return -EINVAL;
	/* Only the kernel may speak for itself, or for kill. */
	if (given && (given->si_code >= 0 || given->si_code == SI_TKILL) &&
	    (__u32)target != task->tid)
		return -EPERM;
	return given && target <= 0 ? -ESRCH : 0;
}

void od_replay_kill(struct od_task *task)
{
	struct od_call *call = &task->call;
	int arg = od_find_arg(call->row, OD_ARG_IN, 0);
	const siginfo_t *given = arg < 0 ? NULL : od_input(call, arg);
	__u32 signal = call->args[od_find_arg(call->row, OD_ARG_SIGNAL, 0)];
	bool as_recorded = task->step && !task->replaced;
	siginfo_t info = { .si_code = thread_named(call) ? SI_TKILL : SI_USER };
	long result;

	call->result = as_recorded ? od_result_of(task->step) : refuse_kill(task, signal, given);
	if (call->result || (!od_mutated() && signal != SIGKILL) ||
	    (call->number == __NR_pidfd_send_signal &&
	     !(task->objects[0] && task->objects[0]->pid)))
		return;
	info.si_pid = task->process->pid;
	info.si_uid = task->process->uids[0];
	info = given ? *given : info;
	info.si_signo = signal;
	result = send_to_targets(task, &info, as_recorded);
	if (!as_recorded)
		call->result = result == -ESRCH ? signal_nobody(task) : result;
	if (signal == SIGKILL)
		od_wait_for(task, (struct od_wait){ has_no_victim, OD_NEVER, .deaf = true,
						    .what = "its victim" });
}

void od_replay_handling(struct od_task *task)
{
	struct od_call *call = &task->call;
	__u32 signal = call->args[0];

	call->result = od_signals_call(&task->handling, call, &od_cpu()->regs);
	if (call->number == __NR_rt_sigaction && call->args[1] && !call->result &&
	    od_signal_effect(task->handling.actions, signal) == OD_IGNORES)
		od_discard_signals(task->process, OD_SIGNAL_BIT(signal));
}

bool od_is_sent_inside(__u64 signal)
{
	static const int senders[] = { __NR_kill, __NR_tgkill, __NR_rt_sigqueueinfo,
				       __NR_rt_tgsigqueueinfo };

	for (__u64 i = 0; i < od_count(senders); i++) {
		const __u64 args[6] = { 0, signal, signal };

		if (od_find_key(od_call_key(od_row_of(senders[i], args), senders[i], args,
					    (__u32[6]){ 0 })))
			return true;
	}
	return signal == SIGCHLD;
}

/* The recording knows of signals from outside, and better when another process's arrived. */
static __u64 correct_pending(const struct od_task *task, __u64 recorded, __u64 pending)
{
	__u64 late = 0;

	for (const struct od_pending *promised = task->process->notices.promised; promised;
	     promised = promised->next)
		if ((__u32)promised->info.si_pid != task->process->pid)
			late |= OD_SIGNAL_BIT(promised->info.si_signo) & ~recorded;
	for (int signal = 1; signal <= OD_SIGNALS; signal++)
		if (recorded & ~pending & OD_SIGNAL_BIT(signal) && !od_is_sent_inside(signal))
			pending |= OD_SIGNAL_BIT(signal);
	return pending & ~late;
}

void od_tell_pending(struct od_task *task)
{
	const struct od_item *item = od_item_of(task->step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	__u64 *set = od_room(sizeof(*set)), recorded = 0, count;
	struct od_call *call = &task->call;

	call->result = call->args[1] > sizeof(*set) ? -EINVAL : 0;
	if (call->result)
		return;
	if (!task->step)
		od_idle(task);
	*set = od_pending_signals(task, &count);
	if (item) {
		memcpy(&recorded, od_item_data(item), od_min(item->size, sizeof(recorded)));
		*set = correct_pending(task, recorded, *set);
	}
	*set &= task->handling.mask;
	od_answer(call, OD_SLOT_OTHER, set, sizeof(*set));
}

static bool has_awaited_signal(struct od_task *task)
{
	return od_find_pending(task, ~task->wait.values[0], true);
}

siginfo_t od_awaited_at(const struct od_task *task, const struct od_step *step)
{
	const struct od_item *item = od_item_of(step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	siginfo_t info = { .si_signo = od_result_of(step), .si_code = SI_USER };

	if (item && item->size == sizeof(siginfo_t))
		return *(const siginfo_t *)od_item_data(item);
	/* The call did not ask who sent it, so the likeliest sender stands in. */
	for_each_timer(timer, task->process)
	{
		if (timer->info.si_signo != info.si_signo || timer->recorded_id < OD_LIMIT_TIMER)
			continue;
		info = timer->info;
		info.si_tid = od_max(timer->recorded_id, 0);
		return info;
	}
	info.si_pid = od_is_sent_inside(info.si_signo) ? task->process->pid : 0;
	return info;
}

/* Returns true if the matched wait ends as the recorded one did. */
static bool follow_recording(struct od_task *task, const __u64 *set, siginfo_t *info)
{
	__u64 signal = od_result_of(task->step);

	if (set)
		od_check_promises(task, *set, signal);
	if (od_mutated() && set && signal - 1 < OD_SIGNALS) {
		*info = od_awaited_at(task, task->step);
		if (has_awaited_signal(task) || !(*set & OD_SIGNAL_BIT(signal))) {
			od_carry_awaited(task, *info);
			return false;
		}
		if (!od_claim_awaited(task->process, info))
			return false;
		od_answer(&task->call, OD_SLOT_OTHER, info, sizeof(*info));
		task->call.result = signal;
		return true;
	}
	od_answer_from(task, task->step);
	return !set || !has_awaited_signal(task);
}

/* A timer's signal is as sure to come as a timeout, so the scheduler is told of it. */
static enum od_wake await_signal(struct od_task *task, struct od_wait wait, __u64 deadline)
{
	enum od_wake wake;

	do {
		wait.deadline = od_min(deadline, od_next_alarm(task->process));
		wake = od_wait_for(task, wait);
	} while (wake == OD_WAKE_TIMEOUT && wait.deadline < deadline);
	return wake;
}

void od_replay_sigwait(struct od_task *task)
{
	struct od_call *call = &task->call;
	const __u64 *set = call->number == __NR_rt_sigtimedwait ? od_input(call, 0) : NULL;
	const struct timespec *timeout = set ? od_input(call, 2) : NULL;
	struct od_wait wait = { set ? has_awaited_signal : NULL, .outside = true,
				.what = "a signal",
				.values = { set ? *set & ~OD_UNBLOCKABLE : 0 } };
	siginfo_t *info = od_room(sizeof(*info));

	task->wait = wait;
	if (task->step && follow_recording(task, set, info))
		return;
	od_redeem_signals(task, wait.values[0]);
	if (timeout && !od_nanoseconds(timeout) && !has_awaited_signal(task)) {
		od_idle(task);
		call->result = -EAGAIN;
		return;
	}
	switch (await_signal(
		task, wait,
		timeout ? od_deadline(task, od_nanoseconds(timeout), false, CLOCK_MONOTONIC)
			: OD_NEVER)) {
	case OD_WAKE_READY:
		*info = od_take_pending(task, od_find_pending(task, ~wait.values[0], true));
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
