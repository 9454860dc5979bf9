// SPDX-License-Identifier: MIT
/*
 * Holds a signal from the moment it arrives until the task's next sync point.
 *
 * The inbox has room for one. While it is full, the kernel keeps the others blocked.
 */
#include "kernel/core/interrupt.h"
#include "kernel/user/record/parallel.h"
#include "kernel/user/record/rest.h"

#define HURRY_INTERVAL (100 * OD_MICROSECOND)
#define GRACE (100 * OD_MILLISECOND)
#define WATCH_INTERVAL (od_parallel() ? OD_MILLISECOND / 2 : 5 * OD_MILLISECOND)

void od_install_action(struct od_task *task, int signal)
{
	const struct sigaction *action = &task->handling.actions->of[signal];
	enum od_effect effect = od_signal_effect(task->handling.actions, signal);
	__u64 flags = action->sa_flags & (SA_NOCLDSTOP | SA_NOCLDWAIT);

	/* A fatal signal is caught too, so that it can be logged. */
	if (effect == OD_HANDLES || effect == OD_KILLS ||
	    OD_SIGNAL_BIT(signal) & OD_RESERVED_SIGNALS)
		od_catch(signal, flags);
	else
		od_set_action(signal, action->sa_handler, flags);
}

void od_install_mask(struct od_task *task)
{
	od_block(task->handling.mask & ~OD_RESERVED_SIGNALS);
}

static void count_vdso_frame(const struct od_task *task, int change)
{
	if (od_guest && task->cpu.regs.rip - OD_VDSO_ADDRESS < OD_PAGE)
		od_guest->needs_vdso += change;
}

void od_record_handling(struct od_task *task)
{
	struct od_call *call = &task->call;
	__u64 mask = task->handling.mask;

	call->result = od_signals_call(&task->handling, call, &task->cpu.regs);
	if (call->number == __NR_rt_sigreturn)
		count_vdso_frame(task, -1);
	if (call->number == __NR_rt_sigaction && call->args[1] && !call->result)
		od_install_action(task, call->args[0]);
	if (task->handling.mask != mask)
		od_install_mask(task);
}

void od_poke_thread(__u32 pid, __u32 tid)
{
	siginfo_t poke = { .si_signo = SIGSEGV, .si_code = SI_QUEUE, .si_ptr = OD_POKE };

	od_sys(rt_tgsigqueueinfo, pid, tid, SIGSEGV, &poke);
}

static void set_timer(struct od_inbox *inbox, __u64 interval)
{
	int made = inbox->timer ? -1 : od_poke_timer(CLOCK_MONOTONIC);

	/* A signal's handler may have made one meanwhile. */
	if (made >= 0 && !od_swap_if(&inbox->timer, 0, made + 1))
		od_sys(timer_delete, made);
	od_set_timer(inbox->timer - 1, interval);
}

static void poke_every(struct od_task *task, __u64 interval)
{
	task->inbox.slice = 0;
	task->inbox.timer_armed = interval;
	set_timer(&task->inbox, interval);
}

/* A signal in the inbox has the first right to the timer, even if it comes meanwhile. */
void od_time_slice(struct od_task *task, __u64 slice)
{
	struct od_inbox *inbox = &task->inbox;

	if (inbox->timer_armed || !(slice | inbox->slice))
		return;
	inbox->slice = slice;
	set_timer(inbox, slice);
	if (inbox->timer_armed)
		poke_every(task, HURRY_INTERVAL);
}

static bool has_contender(void)
{
	for (const struct od_task *other = od_tasks; other; other = other->next)
		if (other->contends && other != od_task() && od_load(&other->alive))
			return true;
	return false;
}

/* While nobody wants the turn, it looks ever less often. */
static void end_slice(struct od_task *task, bool in_program)
{
	if (in_program && has_contender())
		od_store(&od_space.turn.wanted, true);
	od_time_slice(task, od_min(2 * task->inbox.slice, (__u64)GRACE));
}

bool od_is_overdue(const struct od_task *task)
{
	return task->inbox.came_at &&
	       od_read_clock(CLOCK_MONOTONIC) - task->inbox.came_at > OD_OVERDUE;
}

/* Unrecorded, an overdue signal would not have touched this call, so it gets a chance to end. */
void od_hurry(struct od_task *task)
{
	bool fails =
		!(task->handling.actions->of[task->inbox.signal.si_signo].sa_flags & SA_RESTART);

	poke_every(task, fails && od_is_overdue(task) ? GRACE : HURRY_INTERVAL);
}

void od_raise(const struct od_task *task, const siginfo_t *info)
{
	od_sys(rt_tgsigqueueinfo, task->process->pid, task->tid, info->si_signo, info);
}

static void give_back(struct od_task *task, const siginfo_t *info)
{
	if (!(OD_SIGNAL_BIT(info->si_signo) & OD_RESERVED_SIGNALS))
		od_raise(task, info);
}

static bool has_run_too_long(struct od_task *task)
{
	struct od_inbox *inbox = &task->inbox;
	__u64 cpu_time = od_read_clock(CLOCK_THREAD_CPUTIME_ID);

	if (task->has_token)
		od_space.group->beats++;
	if (inbox->seen_syncs != task->syncs + 1) {
		inbox->seen_syncs = task->syncs + 1;
		inbox->cpu_time = cpu_time;
	}
	return od_is_stop_due(cpu_time - inbox->cpu_time);
}

/* Past RLIMIT_SIGPENDING, a poke comes with nothing to tell it by. No timer can be made then. */
static bool is_poke(const siginfo_t *info)
{
	int timer;

	if (info->si_signo != SIGSEGV || info->si_code != SI_USER || info->si_pid)
		return od_is_poke(info);
	timer = od_poke_timer(CLOCK_MONOTONIC);
	od_sys(timer_delete, timer);
	return od_is_summoned() ||
	       (timer == -EAGAIN && (od_has_company() || od_freeze()->expected));
}

/* No other task runs while it rests, so the log needs no forced stop. */
static bool is_summoned_alone(struct od_task *task)
{
	return task->inbox.summoned = od_is_summoned() && !od_has_company() && !task->inbox.full;
}

void od_on_signal(struct od_cpu *cpu, siginfo_t *info, struct ucontext *context)
{
	struct od_task *task = (struct od_task *)cpu;
	enum od_effect effect = od_signal_effect(task->handling.actions, info->si_signo);
	bool in_program = od_interrupted_program(context), in_call = od_interrupted_call(context);

	/* The first process of a pid namespace gets only the signals that it handles. */
	if (is_poke(info) || effect == OD_IGNORES ||
	    (effect == OD_KILLS && task->process->pid == 1)) {
		task->inbox.poked = true;
		if (task->inbox.slice)
			end_slice(task, in_program);
		if (in_program && (od_is_awaited(task) || od_is_summoned()) &&
		    (is_summoned_alone(task) || has_run_too_long(task)))
			od_divert(cpu, info, context);
		return;
	}
	context->uc_sigmask = ~OD_RESERVED_SIGNALS;
	if (task->inbox.full)
		return give_back(task, info);
	task->inbox.signal = *info;
	task->inbox.came_at = in_program ? od_read_clock(CLOCK_MONOTONIC) : 0;
	task->inbox.full = true;
	/* Others would see what the unfinished stretch of code stored in shared memory. */
	if (in_program && effect == OD_KILLS && !task->has_token)
		od_divert(cpu, info, context);
	else if (!in_call)
		poke_every(task, in_program ? WATCH_INTERVAL : HURRY_INTERVAL);
}

static void draft_signal(struct od_task *task, const siginfo_t *info, enum od_signal_place place,
			 bool fatal)
{
	od_draft_signal(&task->draft, info->si_signo, info, place, fatal, task->call.number);
	task->time = od_now();
}

static void die(struct od_task *task, const siginfo_t *info, enum od_signal_place place)
{
	int signal = info->si_signo;

	od_block(~OD_RESERVED_SIGNALS);
	draft_signal(task, info, place, true);
	od_end_process(task);
	od_set_action(signal, SIG_DFL, 0);
	od_block(~OD_SIGNAL_BIT(signal));
	/* A fault happens again, so that a core dump has the program's registers. */
	if (place == OD_SIGNAL_FAULT && signal != SIGTRAP && signal != SIGSYS)
		od_resume();
	od_raise(task, info);
	od_sys(exit_group, 128 + signal); /* the first process of a namespace ignores the signal */
}

static void enter_handler(struct od_task *task, const siginfo_t *info, enum od_signal_place place,
			  __u64 mask)
{
	draft_signal(task, info, place, false);
	if (od_is_seccomp_trap(info)) {
		od_draft_item(&task->draft, OD_ITEM_FILTERED, 0, "", 0);
		task->cpu.regs.rax = info->si_syscall;
	}
	od_commit(task);
	count_vdso_frame(task, 1);
	if (!od_signals_enter(&task->handling, info, mask, place == OD_SIGNAL_FAULT, &task->cpu))
		die(task, &od_no_room, OD_SIGNAL_AFTER);
	if (task->handling.actions->of[info->si_signo].sa_flags & SA_RESETHAND)
		od_install_action(task, info->si_signo);
}

/* Returns true if the program noticed it. */
static bool deliver(struct od_task *task, const siginfo_t *info, enum od_signal_place place,
		    bool restarting)
{
	enum od_effect effect = od_signal_effect(task->handling.actions, info->si_signo);
	__u64 mask = task->wait_mask && task->call.result == -EINTR ? *task->wait_mask
								    : task->handling.mask;

	if (effect == OD_STOPS || mask & ~OD_RESERVED_SIGNALS & OD_SIGNAL_BIT(info->si_signo)) {
		give_back(task, info);
		return false;
	}
	if (effect == OD_IGNORES)
		return false;
	if (effect == OD_KILLS)
		die(task, info, place);
	if (restarting)
		od_signals_interrupt(&task->handling, info->si_signo, task->call.number,
				     &task->cpu.regs);
	enter_handler(task, info, place, mask);
	task->wait_mask = NULL;
	return true;
}

void od_deliver(struct od_task *task, enum od_signal_place place, bool restarting)
{
	while (task->inbox.full) {
		siginfo_t info = task->inbox.signal;

		od_block(~OD_RESERVED_SIGNALS);
		if (task->inbox.timer_armed)
			poke_every(task, 0);
		if (deliver(task, &info, place, restarting)) {
			place = OD_SIGNAL_AFTER;
			restarting = false;
		}
		task->inbox.full = false;
		od_install_mask(task);
	}
	if (restarting)
		od_restart_call(&task->cpu.regs, task->call.number);
}

void od_die_at_call(struct od_task *task, const siginfo_t *info)
{
	die(task, info, OD_SIGNAL_BEFORE);
}

void od_trap_call(struct od_task *task, const siginfo_t *info)
{
	enter_handler(task, info, OD_SIGNAL_AFTER, task->handling.mask);
	if (!task->inbox.full)
		od_install_mask(task);
}

void od_on_fault(struct od_cpu *cpu)
{
	struct od_task *task = (struct od_task *)cpu;
	siginfo_t info = cpu->trap;
	__u64 address = (__u64)info.si_addr;

	if (info.si_signo == SIGSEGV &&
	    (od_open_shared(task, address, address + 1) || od_met_rewriting(task)))
		return;
	/* The fault happens again, for the tracer to see. */
	if (info.si_signo != SIGTRAP && od_meet_tracer(task->process))
		return;
	task->syncs++;
	task->wait_mask = NULL;
	od_scratch_reset(&task->scratch);
	if (od_fault_effect(&task->handling, info.si_signo) == OD_KILLS)
		die(task, &info, OD_SIGNAL_FAULT);
	enter_handler(task, &info, OD_SIGNAL_FAULT, task->handling.mask);
	od_install_mask(task);
	od_deliver(task, OD_SIGNAL_AFTER, false);
}

void od_on_crash(int signal, __u64 rip)
{
	char reason[96];

	od_format(reason, sizeof(reason),
		  "all but process %u, in which the recorder crashed at 0x%lx",
		  od_task()->process->pid, (long)rip);
	od_session_stop(reason);
	od_set_action(signal, SIG_DFL, 0);
	od_block(0);
	od_raise(od_task(), &(siginfo_t){ .si_signo = signal });
	for (;;)
		od_sys(exit_group, 128 + signal);
}
