// SPDX-License-Identifier: MIT
/*
 * Which signals arrive, and when.
 *
 * A fault is never injected. A signal from a replayed task arrives at its recorded step if it was
 * sent as recorded, and otherwise as soon as it is sent. Any other arrives at its step, or, if the
 * call before that was deleted, after the next matched call or when the task has nothing to do.
 */
#include "kernel/core/key.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/effects.h"
#include "kernel/user/replay/confinement.h"
#include "kernel/user/replay/overlap.h"
#include "kernel/user/replay/peers.h"

#define PATIENCE 1000

static bool is_from_timer(const siginfo_t *info)
{
	int signal = info->si_signo;

	return info->si_code == SI_TIMER ||
	       (info->si_code == SI_KERNEL &&
		(signal == SIGALRM || signal == SIGVTALRM || signal == SIGPROF));
}

static void enqueue(struct od_process *process, __u32 tid, const siginfo_t *info, bool carried)
{
	struct od_pending **last = &process->pending;

	while (*last)
		last = &(*last)->next;
	*last = od_new(struct od_pending);
	**last = (struct od_pending){ NULL, tid, carried, is_from_timer(info) ? 0 : PATIENCE,
				      *info };
	od_tell_observers(process);
	od_stir();
}

static bool is_blocked_by_all(const struct od_process *process, __u32 tid, int signal)
{
	for_each_task(task)
		if (task->process == process && (!tid || task->tid == tid) &&
		    !(task->handling.mask & OD_SIGNAL_BIT(signal)))
			return false;
	return true;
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
	for_each_task(task)
		/* The first process of a namespace gets only the signals that it handles. */
		if (task->process == process && (!tid || task->tid == tid) &&
		    task->own_tid == task->tid && !(task->handling.mask & OD_SIGNAL_BIT(signal)) &&
		    stays_open(task))
			return true;
	return false;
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
	if (as_recorded && !was_kept_out(process, tid, signal) &&
	    (process->credit[signal] == __INT16_MAX__ || process->credit[signal]++ >= 0))
		return;
	if (!blocked && (effect == OD_IGNORES || effect == OD_STOPS))
		return;
	/* The running task must finish its call first. */
	if (!blocked && effect == OD_KILLS && process != od_world->running->process)
		return od_end_process(process, signal, false);
	for (struct od_pending *pending = process->pending; pending; pending = pending->next)
		if (pending->info.si_signo == signal && pending->tid == tid && signal < SIGRTMIN)
			return;
	enqueue(process, tid, info, false);
}

static const siginfo_t *info_of(const struct od_step *step)
{
	const siginfo_t *info = od_bytes_of(step, OD_ITEM_SIGINFO, 0);

	if (!info || info->si_signo < 1 || info->si_signo > OD_SIGNALS)
		od_end(OD_END_FAILED, "event %u is a signal that cannot be read", step->number);
	return info;
}

static bool needs_sender(const struct od_step *step)
{
	const siginfo_t *info = info_of(step);

	return od_is_filter_signal(info) ||
	       (step->flags & OD_STEP_INSIDE &&
		(info->si_signo != SIGCHLD || info->si_code <= CLD_DUMPED));
}

static bool has_cause(const struct od_process *process, const struct od_step *step)
{
	const siginfo_t *info = info_of(step);
	int signal = info->si_signo;

	if (!od_mutated())
		return true;
	if (needs_sender(step))
		return process->credit[signal] > 0;
	if (is_from_timer(info))
		return signal == SIGALRM && info->si_code == SI_KERNEL ? process->has_alarm
								       : process->has_timers;
	return od_arg_of(step, 0) != OD_SIGNAL_FAULT && (signal != SIGSEGV || info->si_code <= 0);
}

/* Returns true if the signal of a step that is now behind us is to arrive. */
static bool claim(struct od_process *process, const struct od_step *step)
{
	bool arrives = has_cause(process, step);

	if (od_mutated() && !(step->flags & OD_STEP_INSIDE) && !is_from_timer(info_of(step)))
		od_note_outside_signal(step);
	if (od_mutated() && needs_sender(step) && process->credit[info_of(step)->si_signo] > -16)
		process->credit[info_of(step)->si_signo]--;
	return arrives;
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

	if (lives && !task->faulted && was_fatal_fault(step))
		task->outlives_crash = true;
	if (process && !process->ended && claim(process, step) &&
	    (lives || info_of(step)->si_code != SI_TKILL))
		enqueue(process, lives ? task->tid : 0, info_of(step), true);
}

bool od_is_outside_signal(const struct od_step *step)
{
	return od_step_event(step)->kind == OD_EVENT_SIGNAL && !(step->flags & OD_STEP_INSIDE) &&
	       !is_from_timer(info_of(step)) && !od_is_filter_signal(info_of(step));
}

/* A signal from outside must not overtake the input that came before it. */
static bool is_held_back(const struct od_step *step)
{
	return od_mutated() && od_is_outside_signal(step) && od_has_unread_input();
}

bool od_expects_signal(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	while (step && od_step_event(step)->kind == OD_EVENT_OWN)
		step = od_step_at(step->next);
	return step && od_step_event(step)->kind == OD_EVENT_SIGNAL &&
	       has_cause(task->process, step) && !is_held_back(step) &&
	       od_signal_effect(task->handling.actions, info_of(step)->si_signo) != OD_IGNORES;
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
	od_signals_enter_at(&task->handling, info_of(step)->si_signo, mask, *address,
			    &od_cpu()->regs);
	return true;
}

static void act(struct od_task *task, const siginfo_t *info, enum od_signal_place place,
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
	const siginfo_t *info = info_of(step);

	task->step = step;
	if (!claim(task->process, step)) {
		od_board->counts.matched--;
		od_board->counts.deleted++;
	} else if (is_held_back(step)) {
		enqueue(task->process, task->tid, info, true);
	} else if (od_mutated() && mask_in_force(task) & OD_SIGNAL_BIT(info->si_signo)) {
		enqueue(task->process, info->si_code == SI_TKILL ? task->tid : 0, info, false);
	} else {
		act(task, info, od_arg_of(step, 0), step);
	}
}

void od_die_at_call(struct od_task *task, const siginfo_t *info, const struct od_step *step)
{
	od_board->counts.added += !step;
	while (step && od_take_step(task) != step)
		;
	save_signal(task, info, OD_SIGNAL_BEFORE, true);
	od_end_process(task->process, info->si_signo, step);
}

struct od_pending **od_find_pending(struct od_task *task, __u64 mask, bool carried_too)
{
	for (struct od_pending **link = &task->process->pending; *link; link = &(*link)->next)
		if ((!(*link)->tid || (*link)->tid == task->tid) &&
		    (carried_too || !(*link)->carried) &&
		    !(mask & OD_SIGNAL_BIT((*link)->info.si_signo)))
			return link;
	return NULL;
}

siginfo_t od_dequeue_signal(struct od_pending **link)
{
	struct od_pending *pending = *link;
	siginfo_t info = pending->info;

	*link = pending->next;
	od_free(pending, sizeof(*pending));
	return info;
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
		if (!idle && pending->patience && od_has_unread_input())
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
	info = od_dequeue_signal(link);
	od_board->counts.added++;
	act(task, &info, OD_SIGNAL_AFTER, NULL);
	return true;
}

void od_on_fault(struct od_cpu *cpu)
{
	struct od_task *task = od_come_back();
	const struct od_step *step = od_next_step(task);
	siginfo_t info = cpu->trap;
	char did[96];

	if (od_take_access(task, cpu))
		return;
	od_arrive(task);
	od_reset_scratch();
	while (od_mutated() && step && step->family == OD_MEMORY)
		step = od_step_at(step->next);
	if (od_is_event(step, OD_EVENT_SIGNAL, info.si_signo) &&
	    od_arg_of(step, 0) == OD_SIGNAL_FAULT) {
		while (od_next_step(task) != step)
			od_delete_step(task->number);
		od_take_step(task);
		if (!od_mutated())
			info = *info_of(step);
	} else if (od_mutated()) {
		od_board->counts.added++;
		task->faulted = true;
		step = NULL;
	} else if (!step) {
		od_park(task);
	} else {
		od_format(did, sizeof(did), "got signal %d for address 0x%lx at 0x%lx",
			  info.si_signo, (long)info.si_addr, (long)cpu->regs.rip);
		od_diverge(task, did);
	}
	task->step = step;
	act(task, &info, OD_SIGNAL_FAULT, step);
	od_settle(task);
}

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
