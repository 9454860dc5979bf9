// SPDX-License-Identifier: GPL-2.0
/*
 * Holds a signal's handler back until the task's next sync point, and logs it there.
 *
 * The signal stays in the kernel's queues meanwhile, and the task's mask is never changed. Only
 * TIF_SIGPENDING is cleared, so that the task can return to its code.
 */
#include <linux/elf.h>
#include <linux/overdub.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include <asm/sigframe.h>
#include <asm/signal.h>

#include "calls.h"
#include "crew.h"

static sigset_t handled_signals(void)
{
	sigset_t handled = {};

	for (int signal = 1; signal <= _NSIG; signal++) {
		__sighandler_t handler = current->sighand->action[signal - 1].sa.sa_handler;

		if (handler != SIG_DFL && handler != SIG_IGN)
			sigaddset(&handled, signal);
	}
	return handled;
}

int overdub_dequeue_signal(kernel_siginfo_t *info, enum pid_type *type)
{
	struct od_task *task = current->overdub;
	sigset_t blocked = current->blocked, held;
	int signal;

	lockdep_assert_held(&current->sighand->siglock);
	if (task->at_sync || task->signal_first || !task->started || !od_logging(task))
		return dequeue_signal(&current->blocked, info, type);

	held = handled_signals();
	sigorsets(&held, &held, &blocked);
	signal = dequeue_signal(&held, info, type);
	if (signal || !task_sigpending(current))
		return signal;

	/* No one else can see the mask while the lock is held. */
	current->blocked = held;
	recalc_sigpending();
	current->blocked = blocked;
	if (!task->signal_waits)
		task->signal_came = ktime_get_ns();
	task->signal_waits = true;
	set_thread_flag(TIF_NOTIFY_RESUME);
	return 0;
}

void od_reveal_signals(struct od_task *task)
{
	if (!task->signal_waits)
		return;
	task->signal_waits = false;
	guard(spinlock_irq)(&current->sighand->siglock);
	recalc_sigpending();
}

static bool is_fault(int signal, const kernel_siginfo_t *info)
{
	return info->si_code > SI_USER && (signal == SIGSEGV || signal == SIGBUS ||
					   signal == SIGILL || signal == SIGTRAP || signal == SIGFPE);
}

/* Logs the call that the signal cut short, or else makes this a sync point. */
static void reach(struct od_task *task, const struct pt_regs *regs, bool fault)
{
	if (task->signal_first)
		task->place = OD_SIGNAL_BEFORE;
	else
		task->place = fault && !task->at_sync ? OD_SIGNAL_FAULT : OD_SIGNAL_AFTER;
	if (task->unlogged)
		od_finish_restarted(task, regs);
	if (!task->at_sync)
		od_arrive(task);
	task->resumable = -1;
	od_scratch_reset(task);
}

/* The scratch memory is empty, so it has room. */
static void draft_signal(struct od_task *task, int signal, const kernel_siginfo_t *info, bool fatal)
{
	siginfo_t *kept = od_scratch(sizeof(*kept));

	copy_siginfo_to_external(kept, info);
	od_draft_signal(&task->draft, signal, kept, task->place, fatal, task->call.number);
}

/* Between sync points, only a fault gets past overdub_dequeue_signal() to a handler. */
void overdub_before_frame(struct pt_regs *regs)
{
	struct od_task *task = current->overdub;

	if (task->started && od_logging(task))
		reach(task, regs, true);
}

/* The frame begins at @address, and ends with the floating-point state that it points to. */
static void add_frame(struct od_task *task, u64 address)
{
	struct rt_sigframe __user *frame = u64_to_user_ptr(address);
	u64 fpstate, size, *bytes;

	if (get_user(fpstate, &frame->uc.uc_mcontext.fpstate))
		return;
	size = fpstate - address + current->thread.fpu.fpstate->user_size;
	if (cpu_feature_enabled(X86_FEATURE_XSAVE))
		size += FP_XSTATE_MAGIC2_SIZE;
	size = clamp_t(u64, size, sizeof(*frame), get_sigframe_size());
	bytes = od_scratch(sizeof(address) + size);
	if (!bytes || od_peek(bytes + 1, address, size))
		return;
	bytes[0] = address;
	od_draft_item(&task->draft, OD_ITEM_FRAME, 0, bytes, sizeof(address) + size);
}

void overdub_after_frame(struct ksignal *ksig, struct pt_regs *regs, bool failed)
{
	struct od_task *task = current->overdub;

	if (!task->started || !od_logging(task))
		return;
	draft_signal(task, ksig->sig, &ksig->info, false);
	if (!failed)
		add_frame(task, regs->sp);
	task->time = od_now();
	od_commit(task);
}

/*
 * A signal that kills without a core dump reaches each thread as SIGKILL, and is itself left in a
 * queue. Returns its number, if it is in one of the current task's, or else 0.
 */
static int find_cause(kernel_siginfo_t *info)
{
	enum pid_type type;
	sigset_t others;
	int signal;

	guard(spinlock_irq)(&current->sighand->siglock);
	signal = current->signal->group_exit_code & 0x7f;
	if (!signal || signal == SIGKILL || !valid_signal(signal))
		return 0;
	siginitsetinv(&others, sigmask(signal));
	return dequeue_signal(&others, info, &type);
}

/* The event is logged by overdub_exit(). */
void overdub_fatal_signal(int signal, const kernel_siginfo_t *info)
{
	struct od_task *task = current->overdub;
	struct pt_regs regs = *current_pt_regs();
	kernel_siginfo_t cause;

	if (!task->started || !od_logging(task))
		return;
	if (signal == SIGKILL) {
		signal = find_cause(&cause);
		info = &cause;
	}
	if (!signal || !od_claim_end(task))
		return;
	/* Its code must be accounted for before a sync point hands its pages over. */
	if (!is_fault(signal, info) && !task->signal_first)
		od_crew_end(task);
	/* As if a handler had come: such a call is never started again. */
	regs.ax = -EINTR;
	reach(task, &regs, is_fault(signal, info));
	draft_signal(task, signal, info, true);
}
