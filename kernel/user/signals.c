// SPDX-License-Identifier: MIT
#include "kernel/user/signals.h"
#include "kernel/user/fpu.h"

#define RED_ZONE 128
#define DIRECTION_FLAG 0x400
#define PAGE_WAS_PRESENT 1

struct frame {
	__u64 return_address;
	struct ucontext context;
	siginfo_t info;
};

const siginfo_t od_no_room = { .si_signo = SIGSEGV, .si_code = SI_KERNEL };

enum od_effect od_signal_effect(const struct od_actions *actions, int signal)
{
	__sighandler_t handler = actions->of[signal].sa_handler;

	if (handler != SIG_DFL)
		return handler == SIG_IGN ? OD_IGNORES : OD_HANDLES;
	if (signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH)
		return OD_IGNORES;
	return signal >= SIGSTOP && signal <= SIGTTOU ? OD_STOPS : OD_KILLS;
}

enum od_effect od_fault_effect(const struct od_handling *handling, int signal)
{
	if (handling->mask & OD_SIGNAL_BIT(signal))
		return OD_KILLS;
	return od_signal_effect(handling->actions, signal) == OD_HANDLES ? OD_HANDLES : OD_KILLS;
}

void od_signals_reset(struct od_handling *handling, __u64 ignored)
{
	memset(handling->actions, 0, sizeof(*handling->actions));
	od_for_each_bit(bit, ignored) handling->actions->of[bit + 1].sa_handler = SIG_IGN;
	handling->stack = (stack_t){ 0 };
}

__u64 od_signals_ignored(const struct od_actions *actions)
{
	__u64 ignored = 0;

	for (int signal = 1; signal <= OD_SIGNALS; signal++)
		if (actions->of[signal].sa_handler == SIG_IGN)
			ignored |= OD_SIGNAL_BIT(signal);
	return ignored;
}

static long change_action(struct od_actions *actions, const __u64 *args)
{
	__u32 signal = args[0];
	struct sigaction old, new;

	if (args[3] != sizeof(sigset_t) || signal - 1 >= OD_SIGNALS ||
	    (args[1] && OD_SIGNAL_BIT(signal) & OD_UNBLOCKABLE))
		return -EINVAL;
	old = actions->of[signal];
	if (args[1]) {
		if (od_peek(&new, args[1], sizeof(new)))
			return -EFAULT;
		new.sa_mask &= ~OD_UNBLOCKABLE;
		new.sa_flags = (__u32) new.sa_flags & ~SA_UNSUPPORTED;
		actions->of[signal] = new;
	}
	return args[2] ? od_poke(args[2], &old, sizeof(old)) : 0;
}

static long change_mask(struct od_handling *handling, const __u64 *args)
{
	__u64 old = handling->mask, set;
	__u32 how = args[0];

	if (args[3] != sizeof(set) || (args[1] && how > SIG_SETMASK))
		return -EINVAL;
	if (args[1]) {
		if (od_peek(&set, args[1], sizeof(set)))
			return -EFAULT;
		set = how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set;
		handling->mask = set & ~OD_UNBLOCKABLE;
	}
	return args[2] ? od_poke(args[2], &old, sizeof(old)) : 0;
}

static bool on_stack(const stack_t *stack, __u64 rsp)
{
	return !(stack->ss_flags & SS_AUTODISARM) && rsp - (__u64)stack->ss_sp - 1 < stack->ss_size;
}

static void describe_stack(stack_t *to, const stack_t *stack, __u64 rsp)
{
	memset(to, 0, sizeof(*to));
	to->ss_sp = stack->ss_sp;
	to->ss_size = stack->ss_size;
	to->ss_flags = !stack->ss_size ? SS_DISABLE : on_stack(stack, rsp) ? SS_ONSTACK : 0;
	to->ss_flags |= stack->ss_flags;
}

static long set_stack(stack_t *stack, const stack_t *new, __u64 rsp)
{
	__u32 mode = new->ss_flags & ~SS_AUTODISARM;

	if (on_stack(stack, rsp))
		return -EPERM;
	if (mode > SS_DISABLE)
		return -EINVAL;
	if (mode != SS_DISABLE && new->ss_size < MINSIGSTKSZ)
		return -ENOMEM;
	*stack = mode == SS_DISABLE ? (stack_t){ 0 } : *new;
	stack->ss_flags &= SS_AUTODISARM;
	return 0;
}

static long change_stack(stack_t *stack, const __u64 *args, __u64 rsp)
{
	stack_t old, new;
	long error = 0;

	describe_stack(&old, stack, rsp);
	if (args[0])
		error = od_peek(&new, args[0], sizeof(new)) ?: set_stack(stack, &new, rsp);
	return error || !args[1] ? error : od_poke(args[1], &old, sizeof(old));
}

/* A frame that cannot be read sends the program to address 0, where it faults. */
static long leave_handler(struct od_handling *handling, struct od_registers *regs)
{
	struct ucontext context;
	struct od_fpu fpu;

	if (od_peek(&context, regs->rsp, sizeof(context)))
		return regs->rip = 0;
	memcpy(regs, &context.uc_mcontext, sizeof(*regs));
	regs->rflags = (regs->rflags & OD_USER_FLAGS) | OD_FIXED_FLAGS;
	handling->mask = context.uc_sigmask & ~OD_UNBLOCKABLE;
	set_stack(&handling->stack, &context.uc_stack, regs->rsp);
	if (od_peek(&fpu, (__u64)context.uc_mcontext.fpstate, od_fpu_size()))
		od_fpu_reset();
	else
		od_fpu_restore(&fpu);
	return regs->rax;
}

long od_signals_call(struct od_handling *handling, const struct od_call *call,
		     struct od_registers *regs)
{
	switch (call->number) {
	case __NR_rt_sigaction:
		return change_action(handling->actions, call->args);
	case __NR_rt_sigprocmask:
		return change_mask(handling, call->args);
	case __NR_sigaltstack:
		return change_stack(&handling->stack, call->args, regs->rsp);
	}
	return leave_handler(handling, regs);
}

__u64 *od_wait_mask(struct od_call *call)
{
	int arg = od_find_arg(call->row, OD_ARG_SIGMASK, 0);
	__u64 *words;

	if (call->number != __NR_pselect6)
		return arg < 0 ? NULL : od_input(call, arg);
	/* This call has no register left, so it points to the mask's address and size. */
	words = od_scratch(3 * sizeof(*words));
	if (!call->args[5] || od_peek(words, call->args[5], 2 * sizeof(*words)) || !words[0] ||
	    od_peek(&words[2], words[0], sizeof(*words)))
		return NULL;
	words[0] = (__u64)&words[2];
	call->passed[5] = (__u64)words;
	return &words[2];
}

void od_signals_interrupt(const struct od_handling *handling, int signal, __u64 number,
			  struct od_registers *regs)
{
	if (od_signal_effect(handling->actions, signal) != OD_HANDLES ||
	    handling->actions->of[signal].sa_flags & SA_RESTART)
		od_restart_call(regs, number);
	else
		regs->rax = -EINTR;
}

static void fill_frame(struct frame *frame, const struct od_handling *handling,
		       const struct od_cpu *cpu, bool fault)
{
	struct sigcontext *saved = &frame->context.uc_mcontext;

	frame->context.uc_flags = UC_FP_XSTATE | UC_SIGCONTEXT_SS | UC_STRICT_RESTORE_SS;
	describe_stack(&frame->context.uc_stack, &handling->stack, cpu->regs.rsp);
	frame->context.uc_sigmask = saved->oldmask = handling->mask;
	memcpy(saved, &cpu->regs, sizeof(cpu->regs));
	saved->cs = 0x33;
	saved->ss = 0x2b;
	if (fault) {
		saved->trapno = cpu->trap_number;
		saved->err = cpu->trap_error & ~PAGE_WAS_PRESENT;
		saved->cr2 = (__u64)frame->info.si_addr;
	}
}

void od_signals_enter_at(struct od_handling *handling, int signal, __u64 mask, __u64 frame_at,
			 struct od_registers *regs)
{
	struct sigaction *action = &handling->actions->of[signal];

	od_fpu_reset();
	regs->rip = (__u64)action->sa_handler;
	regs->rsp = frame_at;
	regs->rdi = signal;
	regs->rsi = frame_at + offsetof(struct frame, info);
	regs->rdx = frame_at + offsetof(struct frame, context);
	regs->rax = 0;
	regs->rflags &= ~DIRECTION_FLAG;
	handling->mask = mask | action->sa_mask;
	if (!(action->sa_flags & SA_NODEFER))
		handling->mask |= OD_SIGNAL_BIT(signal);
	if (action->sa_flags & SA_RESETHAND)
		action->sa_handler = SIG_DFL;
	if (handling->stack.ss_flags & SS_AUTODISARM)
		handling->stack = (stack_t){ 0 };
}

bool od_signals_enter(struct od_handling *handling, const siginfo_t *info, __u64 mask, bool fault,
		      struct od_cpu *cpu)
{
	static const __u32 fpu_end = FP_XSTATE_MAGIC2;
	struct sigaction *action = &handling->actions->of[info->si_signo];
	struct od_registers *regs = &cpu->regs;
	stack_t *stack = &handling->stack;
	__u64 top = regs->rsp - RED_ZONE, fpu_at, frame_at;
	struct frame frame;
	struct od_fpu fpu;

	if (action->sa_flags & SA_ONSTACK && stack->ss_size && !on_stack(stack, regs->rsp))
		top = (__u64)stack->ss_sp + stack->ss_size;
	fpu_at = (top - od_fpu_size() - sizeof(fpu_end)) & ~63ul;
	frame_at = ((fpu_at - sizeof(frame)) & ~15ul) - 8;

	memset(&frame, 0, sizeof(frame));
	frame.return_address = (__u64)action->sa_restorer;
	frame.info = *info;
	frame.context.uc_mcontext.fpstate = (void *)fpu_at;
	fill_frame(&frame, handling, cpu, fault);
	od_fpu_save(&fpu);
	if (od_poke(fpu_at, &fpu, od_fpu_size()) || od_poke(frame_at, &frame, sizeof(frame)) ||
	    od_poke(fpu_at + od_fpu_size(), &fpu_end, sizeof(fpu_end)))
		return false;
	od_signals_enter_at(handling, info->si_signo, mask, frame_at, regs);
	return true;
}
