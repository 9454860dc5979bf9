// SPDX-License-Identifier: MIT
/*
 * Which signals arrive, and when.
 *
 * A fault is never injected. A signal from a replayed task arrives at its recorded step if it was
 * sent as recorded, and otherwise as soon as it is sent. Any other arrives at its step, or, if the
 * call before that was deleted, after the next matched call or when the task has nothing to do.
 *
 * One that is sent as recorded while it is blocked is *promised*. It waits for its step like the
 * others, unless a call that the recording lacks looks for it first, and so redeems it.
 */
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/abi/tuning.h"
#include "kernel/core/key.h"
#include "kernel/user/bpf.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/base/ids.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/peers.h"
#include "kernel/user/replay/world/io/grace.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/process/handovers.h"
#include "kernel/user/replay/world/process/jobs.h"
#include "kernel/user/replay/world/process/signalfd.h"
#include "kernel/user/replay/world/process/tasks.h"
#include "kernel/user/replay/world/time/timers.h"

#include <linux/audit.h>

static bool is_from_timer(const siginfo_t *info)
{
	return od_timer_behind(info) != OD_NO_TIMER;
}

static bool is_for(const struct od_task *task, __u32 tid)
{
	return !tid || task->tid == tid;
}

static struct od_pending *append(struct od_pending **link, __u32 tid, const siginfo_t *info)
{
	while (*link)
		link = &(*link)->next;
	*link = od_new(struct od_pending);
	**link = (struct od_pending){ .tid = tid, .info = *info };
	return *link;
}

/* Only real-time signals queue up, and those of POSIX timers. */
static struct od_pending *merges_into(struct od_pending *pending, __u32 tid, const siginfo_t *info)
{
	if (info->si_signo >= SIGRTMIN || info->si_code == SI_TIMER)
		return NULL;
	while (pending && (pending->info.si_signo != info->si_signo || pending->tid != tid))
		pending = pending->next;
	return pending;
}

static struct od_pending *enqueue(struct od_process *process, __u32 tid, const siginfo_t *info)
{
	struct od_pending *pending = append(&process->pending, tid, info);

	od_wake_signalfds(process, info->si_signo);
	od_stir();
	return pending;
}

static struct od_pending *enqueue_recorded(struct od_process *process, __u32 tid,
					   const siginfo_t *info, bool carried)
{
	struct od_pending *pending = enqueue(process, tid, info);

	pending->logged = true;
	pending->carried = carried;
	pending->patience = is_from_timer(info) ? 0 : OD_BUSY;
	if (!carried)
		od_wake_process(process);
	return pending;
}

/* No step is to bring this promised signal. */
static siginfo_t withdraw(struct od_process *process, struct od_pending **link)
{
	__s16 *credit = &process->credit[(*link)->info.si_signo];

	*credit -= od_min(od_max(*credit, 0), (int)(*link)->sendings);
	return od_dequeue_signal(link);
}

void od_discard_signals(struct od_process *process, __u64 set)
{
	/* A timer rests while its signal is pending. */
	if (process->pending && process->timers.first)
		od_world->next_deadline = 0;
	for (struct od_pending **link = &process->pending; *link;)
		if (set & OD_SIGNAL_BIT((*link)->info.si_signo))
			od_dequeue_signal(link);
		else
			link = &(*link)->next;
	for (struct od_pending **link = &process->notices.promised; *link;)
		if (set & OD_SIGNAL_BIT((*link)->info.si_signo))
			withdraw(process, link);
		else
			link = &(*link)->next;
}

static bool is_blocked_by_all(const struct od_process *process, __u32 tid, int signal)
{
	for_each_thread(task, process) {
		if (is_for(task, tid) && !(task->handling.mask & OD_SIGNAL_BIT(signal)))
			return false;
	}
	return true;
}

/* Whether a call that the recording lacks is waiting for a signal that is blocked. */
static bool is_sought(const struct od_process *process, __u32 tid, int signal)
{
	for_each_thread(task, process) {
		__u64 wanted = task->call.number == __NR_rt_sigtimedwait ? task->wait.values[0]
			       : task->has_wait_mask			 ? ~task->wait_mask
									 : 0;

		if (is_for(task, tid) && task->state == OD_BLOCKED && task->call.row &&
		    wanted & OD_SIGNAL_BIT(signal))
			return true;
	}
	return od_is_newly_read(process, signal);
}

/* Whether the thread goes on for a while with no call that could keep a signal from it. */
static bool stays_open(const struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	for (int calls = 0; step; step = od_step_at(step->next)) {
		if (step->family == OD_HANDLING || step->family == OD_SIGWAIT ||
		    step->family == OD_EXEC || step->family == OD_EXIT)
			return false;
		if (od_step_event(step)->kind == OD_EVENT_SYSCALL && ++calls == 2)
			return true;
	}
	return false;
}

/* The recorded program ignored or blocked it, since it never came. The changed one does not. */
static bool was_kept_out(const struct od_process *process, __u32 tid, int signal)
{
	const struct od_plan_key *key = od_find_key(od_key_mix(OD_EVENT_SIGNAL, signal));

	if (!od_mutated() || (key && !od_is_done(key->last)) || process->credit[signal] < 0)
		return false;
	for_each_thread(task, process) {
		/* The first process of a namespace gets only the signals that it handles. */
		if (is_for(task, tid) && task->own_tid == task->tid &&
		    !(task->handling.mask & OD_SIGNAL_BIT(signal)) && stays_open(task))
			return true;
	}
	return false;
}

static void redeem(struct od_process *process, struct od_pending **link)
{
	__u32 tid = (*link)->tid;
	siginfo_t info = withdraw(process, link);

	if (!merges_into(process->pending, tid, &info))
		enqueue(process, tid, &info);
}

/* Redeems, in their order, those that the process has sent itself. Returns the set of them. */
static __u64 redeem_own(struct od_process *process)
{
	__u64 set = 0;

	for (struct od_pending **link = &process->notices.promised; *link;) {
		if ((__u32)(*link)->info.si_pid != process->pid) {
			link = &(*link)->next;
			continue;
		}
		set |= OD_SIGNAL_BIT((*link)->info.si_signo);
		redeem(process, link);
	}
	return set;
}

/* Returns true if a signal that was sent as recorded is left to its step. */
static bool leave_to_step(struct od_process *process, __u32 tid, const siginfo_t *info,
			  bool blocked)
{
	int signal = info->si_signo;
	/* It would lose its place among those that the recording lacks. */
	bool queues = process->pending && (__u32)info->si_pid == process->pid;

	if (blocked ? (queues || is_sought(process, tid, signal)) && process->credit[signal] >= 0
		    : was_kept_out(process, tid, signal))
		return false;
	if (process->credit[signal] != __INT16_MAX__ && process->credit[signal]++ < 0)
		return false;
	if (blocked)
		(merges_into(process->notices.promised, tid, info)
			 ?: append(&process->notices.promised, tid, info))
			->sendings++;
	return true;
}

void od_post_signal(struct od_process *process, __u32 tid, const siginfo_t *info, bool as_recorded)
{
	int signal = info->si_signo;
	enum od_effect effect = od_signal_effect(&process->actions, signal);
	bool blocked = is_blocked_by_all(process, tid, signal);

	if (process->ended)
		return;
	/* It ends itself, since only it can reach its robust locks. */
	if (as_recorded && signal == SIGKILL && process->recorded) {
		process->fate = OD_DOOMED;
		return od_stir();
	}
	if (signal == SIGCONT)
		od_continue_process(process, as_recorded);
	if (!blocked && effect == OD_STOPS)
		od_stop_process(process, signal, as_recorded);
	if (as_recorded && leave_to_step(process, tid, info, blocked))
		return;
	if (!blocked && (effect == OD_IGNORES || effect == OD_STOPS))
		return;
	/* The running task must finish its call first. */
	if (!blocked && effect == OD_KILLS && process != od_world->running->process &&
	    (signal == SIGKILL || !process->notices.stopped))
		return od_end_process(process, signal, false);
	if (blocked)
		redeem_own(process);
	if (!merges_into(process->pending, tid, info))
		enqueue(process, tid, info);
	od_wake_process(process);
}

static struct od_pending **find_promised(struct od_task *task, __u64 set)
{
	return od_first_of(&task->process->notices.promised, task, ~set, true);
}

void od_redeem_signals(struct od_task *task, __u64 set)
{
	for (struct od_pending **link; (link = find_promised(task, set));)
		redeem(task->process, link);
}

/* Unlike another process's, it has surely arrived. */
static bool is_self_sent(const struct od_task *task, const struct od_pending *promised)
{
	return (__u32)promised->info.si_pid == task->process->pid;
}

void od_check_promises(struct od_task *task, __u64 set, int recorded)
{
	struct od_pending **first = find_promised(task, set);

	if (first && (od_find_pending(task, ~set, true) ||
		      (is_self_sent(task, *first) && (*first)->info.si_signo != recorded)))
		od_redeem_signals(task, set);
}

/* The task's next step, if that is a signal, handovers apart. */
static const struct od_step *signal_ahead(const struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	while (step && od_step_event(step)->kind == OD_EVENT_OWN)
		step = od_step_at(step->next);
	return step && od_step_event(step)->kind == OD_EVENT_SIGNAL ? step : NULL;
}

static int next_signal(const struct od_task *task)
{
	return signal_ahead(task) ? od_step_event(signal_ahead(task))->number : 0;
}

void od_review_promises(struct od_task *task)
{
	__u64 open = ~task->handling.mask;

	for (struct od_pending **link; (link = find_promised(task, open));) {
		int signal = (*link)->info.si_signo;

		if (od_signal_effect(task->handling.actions, signal) < OD_KILLS &&
		    signal != next_signal(task))
			od_dequeue_signal(link);
		else if (!task->step || task->replaced ||
			 was_kept_out(task->process, task->tid, signal))
			redeem(task->process, link);
		else if (is_self_sent(task, *link) || od_find_pending(task, ~open, true))
			return od_check_promises(task, open, next_signal(task));
		else
			od_dequeue_signal(link);
	}
}

__u64 od_pending_signals(const struct od_task *task, __u64 *count)
{
	const struct od_pending *lists[] = { task->process->pending,
					     task->process->notices.promised };
	__u64 set = 0;

	*count = 0;
	for (__u64 i = 0; i < od_count(lists); i++)
		for (const struct od_pending *pending = lists[i]; pending;
		     pending = pending->next, ++*count)
			if (is_for(task, pending->tid))
				set |= OD_SIGNAL_BIT(pending->info.si_signo);
	return set;
}

siginfo_t od_take_pending(struct od_task *task, struct od_pending **link)
{
	siginfo_t info = od_dequeue_signal(link);

	od_note_delivery(task->process, &info);
	return info;
}

const siginfo_t *od_signal_of(const struct od_step *step)
{
	const siginfo_t *info = od_bytes_of(step, OD_ITEM_SIGINFO, 0);

	if (!info || info->si_signo < 1 || info->si_signo > OD_SIGNALS)
		od_end(OD_END_FAILED, "event %u is a signal that cannot be read", step->number);
	return info;
}

static bool needs_sender(const struct od_step *step)
{
	const siginfo_t *info = od_signal_of(step);

	return od_is_filter_signal(info) ||
	       (step->flags & OD_STEP_INSIDE &&
		(info->si_signo != SIGCHLD || info->si_code <= CLD_DUMPED));
}

static bool has_cause(const struct od_process *process, const struct od_step *step)
{
	const siginfo_t *info = od_signal_of(step);
	int signal = info->si_signo;
	siginfo_t copy = *info;

	if (!od_mutated())
		return true;
	if (needs_sender(step))
		return process->credit[signal] > 0;
	if (is_from_timer(info))
		return od_adopt_expiry(process, &copy);
	return od_arg_of(step, 0) != OD_SIGNAL_FAULT && (signal != SIGSEGV || info->si_code <= 0);
}

/* A recorded arrival of a signal from a replayed task is behind us. Returns true if it was sent. */
static bool use_credit(struct od_process *process, siginfo_t *info)
{
	struct od_pending **link = &process->notices.promised, **found = NULL;
	int signal = info->si_signo;

	for (; *link; link = &(*link)->next)
		if ((*link)->info.si_signo == signal &&
		    (!found || ((*link)->tid && !(*found)->tid)))
			found = link;
	if (found && (__u32)(*found)->info.si_pid == process->pid) {
		*info = withdraw(process, found);
		return true;
	}
	if (found)
		od_dequeue_signal(found);
	return process->credit[signal] > -OD_SELDOM && process->credit[signal]-- > 0;
}

/* Likewise from a timer. */
static bool use_expiry(struct od_process *process, siginfo_t *info)
{
	struct od_timer *timer = od_find_recorded_timer(process, od_timer_behind(info));

	if (timer && timer->logged) {
		/* It was set a little before its call ended, so it may seem early. */
		if (timer->counts_usage || timer->deadline < od_world->now + OD_SOON)
			od_catch_up(timer, od_max(timer->deadline,
						  timer->counts_usage ? 0 : od_world->now));
		timer->overrun = timer->id >= 0 ? info->si_overrun : 0;
	}
	return od_adopt_expiry(process, info);
}

/* Returns true if the signal of a step that is now behind us is to arrive, and with which @info. */
static bool claim(struct od_process *process, const struct od_step *step, siginfo_t *info)
{
	*info = *od_signal_of(step);
	if (!od_mutated())
		return true;
	if (is_from_timer(info))
		return use_expiry(process, info);
	if (!(step->flags & OD_STEP_INSIDE))
		od_note_outside_signal(step);
	return needs_sender(step) ? use_credit(process, info) : has_cause(process, step);
}

bool od_has_sender(const siginfo_t *info)
{
	bool sent =
		info->si_code <= 0 || (info->si_signo == SIGCHLD && info->si_code <= CLD_DUMPED);

	return sent && !is_from_timer(info) && info->si_pid && od_is_own_id(info->si_pid);
}

bool od_claim_awaited(struct od_process *process, siginfo_t *info)
{
	if (is_from_timer(info))
		return use_expiry(process, info);
	return !od_has_sender(info) || use_credit(process, info);
}

/* A recorded arrival was deleted. Returns true if the signal that it stood for is now pending. */
static bool is_redeemed(struct od_process *process, const siginfo_t *info)
{
	return redeem_own(process) & OD_SIGNAL_BIT(info->si_signo) && od_has_sender(info);
}

void od_carry_awaited(struct od_task *task, siginfo_t info)
{
	if ((__u32)info.si_signo - 1 < OD_SIGNALS && !is_redeemed(task->process, &info) &&
	    od_claim_awaited(task->process, &info))
		enqueue_recorded(task->process, info.si_code == SI_TKILL ? task->tid : 0, &info,
				 true);
}

/* Whether the task only reported the fault at @step, and then died. */
static bool was_fatal_fault(const struct od_step *step)
{
	const struct od_plan_task *task = od_recorded_task(step->task);
	const struct od_step *last = od_step_at(task->last);

	if (od_arg_of(step, 0) != OD_SIGNAL_FAULT || !task->ends ||
	    (od_step_event(last)->kind == OD_EVENT_SYSCALL && !od_arg_of(last, 0)))
		return false;
	while ((step = od_step_at(step->next)))
		if (od_is_event(step, OD_EVENT_SYSCALL, __NR_rt_sigreturn) ||
		    (step->flags & OD_STEP_INPUT &&
		     (step->object == OD_STDIN ||
		      od_recorded_object(step->object)->kind == OD_OBJECT_SOCKET)))
			return false;
	return true;
}

void od_carry_signal(struct od_task *task, const struct od_step *step)
{
	struct od_process *process = od_find_process(od_recorded_task(step->task)->pid);
	bool lives = task && task->state != OD_ENDED;
	struct od_pending *pending;
	siginfo_t info;

	if (lives && !task->faulted && was_fatal_fault(step))
		task->outlives_crash = true;
	if (!process || process->ended || is_redeemed(process, od_signal_of(step)) ||
	    !claim(process, step, &info) || (!lives && info.si_code == SI_TKILL))
		return;
	pending = enqueue_recorded(process, lives ? task->tid : 0, &info, true);
	/* Requests in other tasks' logs may have come before it. */
	if (od_is_outside_signal(step) && od_comes_after_request(step)) {
		od_world->awaited_head = od_max(od_world->awaited_head, od_position(step));
		pending->after = od_world->awaited_head;
	}
}

bool od_is_outside_signal(const struct od_step *step)
{
	return od_step_event(step)->kind == OD_EVENT_SIGNAL && !(step->flags & OD_STEP_INSIDE) &&
	       !is_from_timer(od_signal_of(step)) && !od_is_filter_signal(od_signal_of(step));
}

/* A signal from outside must not overtake the input that came before it. */
static bool is_held_back(const struct od_step *step)
{
	return od_mutated() && od_is_outside_signal(step) && od_has_unread_input();
}

bool od_expects_signal(struct od_task *task)
{
	const struct od_step *step = signal_ahead(task);

	return step && has_cause(task->process, step) && !is_held_back(step) &&
	       od_signal_effect(task->handling.actions, od_signal_of(step)->si_signo) != OD_IGNORES;
}

static void save_signal(struct od_task *task, const siginfo_t *info, enum od_signal_place place,
			bool fatal)
{
	__u64 args[] = { place, fatal, place == OD_SIGNAL_BEFORE ? task->call.number : 0 };
	struct od_draft draft;

	od_draft_start(&draft, OD_EVENT_SIGNAL, info->si_signo, args, od_count(args));
	od_draft_item(&draft, OD_ITEM_SIGINFO, 0, info, sizeof(*info));
	if (od_is_seccomp_trap(info))
		od_draft_item(&draft, OD_ITEM_FILTERED, 0, "", 0);
	od_save(task, &draft);
}

/* A call that waited under a mask of its own takes the signal under that mask. */
static __u64 mask_in_force(const struct od_task *task)
{
	return task->has_wait_mask && task->call.result == -EINTR ? task->wait_mask
								  : task->handling.mask;
}

/* Returns false unless the replay is exact, and @step holds a frame that the kernel built. */
static bool enter_logged_frame(struct od_task *task, const struct od_step *step, __u64 mask)
{
	const struct od_item *frame = od_mutated() ? NULL : od_item_of(step, OD_ITEM_FRAME, 0);
	const __u64 *address;

	if (!frame)
		return false;
	address = od_item_data(frame);
	if (!od_maps_find(*address) ||
	    od_poke(*address, address + 1, frame->size - sizeof(*address)))
		od_end(OD_END_DIVERGED, "the signal frame of event %u has no place at 0x%lx",
		       step->number, (long)*address);
	od_signals_enter_at(&task->handling, od_signal_of(step)->si_signo, mask, *address,
			    &od_cpu()->regs);
	return true;
}

void od_act_on_signal(struct od_task *task, const siginfo_t *info, enum od_signal_place place,
		      const struct od_step *step)
{
	int signal = info->si_signo;
	bool fault = place == OD_SIGNAL_FAULT, was_fatal = step && od_arg_of(step, 1);
	enum od_effect effect = fault ? od_fault_effect(&task->handling, signal)
				      : od_signal_effect(task->handling.actions, signal);
	__u64 mask = fault ? task->handling.mask : mask_in_force(task);

	if (effect == OD_KILLS || (was_fatal && !od_mutated())) {
		save_signal(task, info, place, true);
		od_end_process(task->process, signal, was_fatal);
	}
	if (effect == OD_STOPS && !step && info->si_code <= 0 && od_find_process(info->si_pid))
		od_stop_process(task->process, signal, false);
	if (effect != OD_HANDLES)
		return;
	save_signal(task, info, place, false);
	if (task->restarting)
		od_signals_interrupt(&task->handling, signal, task->call.number, &od_cpu()->regs);
	task->restarting = false;
	task->call.result = 0;
	if (od_is_seccomp_trap(info) && (od_mutated() || od_item_of(step, OD_ITEM_FILTERED, 0)))
		od_cpu()->regs.rax = info->si_syscall;
	od_take_handovers(task);
	od_hook(signal_acts, signal);
	if (enter_logged_frame(task, step, mask))
		return;
	if (!od_signals_enter(&task->handling, info, mask, fault, od_cpu()) && od_mutated()) {
		save_signal(task, &od_no_room, OD_SIGNAL_AFTER, true);
		od_end_process(task->process, SIGSEGV, false);
	}
}

void od_take_signal(struct od_task *task)
{
	const struct od_step *step = od_take_step(task);
	siginfo_t info;

	task->step = step;
	if (!claim(task->process, step, &info)) {
		od_control->counts.matched--;
		od_control->counts.deleted++;
	} else if (is_held_back(step)) {
		enqueue_recorded(task->process, task->tid, &info, true);
	} else if (od_mutated() && mask_in_force(task) & OD_SIGNAL_BIT(info.si_signo)) {
		enqueue_recorded(task->process, info.si_code == SI_TKILL ? task->tid : 0, &info,
				 false);
	} else {
		od_act_on_signal(task, &info, od_arg_of(step, 0), step);
	}
}

void od_die_at_call(struct od_task *task, const siginfo_t *info, const struct od_step *step)
{
	od_control->counts.added += !step;
	while (step && od_take_step(task) != step)
		;
	save_signal(task, info, OD_SIGNAL_BEFORE, true);
	od_end_process(task->process, info->si_signo, step);
}

/* From here on they are like any other, even if one handler's mask holds back the next. */
static void set_down_carried(struct od_task *task)
{
	bool idle = task->wake == OD_WAKE_SIGNAL;

	if (!idle && (!task->step || od_is_weightless(task->step)))
		return;
	for (struct od_pending *pending = task->process->pending; pending;
	     pending = pending->next) {
		if (!pending->carried || (pending->tid && pending->tid != task->tid))
			continue;
		if (pending->patience &&
		    (od_is_premature(pending) || (!idle && od_has_unread_input())))
			pending->patience--;
		else
			pending->carried = false;
	}
}

bool od_deliver_pending(struct od_task *task)
{
	struct od_pending **link;
	siginfo_t info;

	set_down_carried(task);
	link = od_find_pending(task, mask_in_force(task), false);
	if (!link)
		return false;
	info = od_take_pending(task, link);
	od_control->counts.added++;
	od_act_on_signal(task, &info, OD_SIGNAL_AFTER, NULL);
	return true;
}

bool od_is_filter_signal(const siginfo_t *info)
{
	return (info->si_signo == SIGSYS || info->si_signo == SIGKILL) &&
	       info->si_code == SYS_SECCOMP;
}
