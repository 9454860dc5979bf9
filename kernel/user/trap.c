// SPDX-License-Identifier: MIT
/* Catches what the program does that must not run as it is. */
#include "kernel/core/events.h"
#include "kernel/core/hash.h"
#include "kernel/user/patch.h"

#include <asm/prctl.h>
#include <linux/audit.h>

extern const char od_text_start[], od_text_end[], od_faulted[];
void od_entry(void), od_diverted(void), od_signal_return(void);
__u64 od_copy(void *to, const void *from, __u64 size);

const struct od_facts *od_facts;
__u32 od_obstacles;

static int copy(void *to, const void *from, __u64 size)
{
	for (;;) {
		__u64 fault = size ? od_copy(to, from, size) : 0;

		if (!fault)
			return 0;
		if (!od_on_unreachable(fault))
			return -EFAULT;
	}
}

int od_peek(void *to, __u64 from, __u64 size)
{
	return copy(to, (const void *)from, size);
}

int od_poke(__u64 to, const void *from, __u64 size)
{
	return copy((void *)to, from, size);
}

int od_cpu_attach(struct od_cpu *cpu, void *signal_stack)
{
	stack_t stack = { .ss_sp = signal_stack, .ss_size = OD_SIGNAL_STACK_SIZE };

	cpu->entry = od_entry;
	cpu->self = cpu;
	cpu->in_program = false;
	od_sys(arch_prctl, ARCH_SET_GS, cpu);
	od_sys(sigaltstack, &stack);
	return od_sys(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, od_text_start,
		      od_text_end - od_text_start, &cpu->in_program);
}

void od_trap_counter(bool trap)
{
	od_sys(prctl, PR_SET_TSC, trap ? PR_TSC_SIGSEGV : PR_TSC_ENABLE);
}

void od_trap_cpuid(bool trap)
{
	od_sys(arch_prctl, ARCH_SET_CPUID, !trap);
}

void od_block(__u64 signals)
{
	od_sys(rt_sigprocmask, SIG_SETMASK, &signals, NULL, sizeof(signals));
}

int od_poke_timer(int clock)
{
	struct sigevent event = { .sigev_value.sival_ptr = OD_POKE,
				  .sigev_signo = SIGSEGV,
				  .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_notify_thread_id = od_sys(gettid) };
	int timer, error = od_sys(timer_create, clock, &event, &timer);

	return error ?: timer;
}

void od_set_timer(int timer, __u64 interval)
{
	struct itimerspec setting = { od_timespec(interval), od_timespec(interval) };

	od_sys(timer_settime, timer, 0, &setting);
}

static bool in_engine(__u64 rip)
{
	return rip >= (__u64)od_text_start && rip < (__u64)od_text_end;
}

bool od_interrupted_program(const struct ucontext *context)
{
	__u64 rip = context->uc_mcontext.rip;

	return od_cpu()->in_program && !in_engine(rip) && !od_patch_owns(rip);
}

static bool follows_call(__u64 rip)
{
	return in_engine(rip) && in_engine(rip + sizeof(__u64) - 1) &&
	       od_load64((void *)rip) == OD_CALL_MARK;
}

bool od_interrupted_call(struct ucontext *context)
{
	struct sigcontext *regs = &context->uc_mcontext;

	/* Only a "syscall" that has run leaves its own end in rcx. */
	if (regs->rcx == regs->rip + 2 && follows_call(regs->rcx)) {
		regs->rip = regs->rcx;
		regs->rax = OD_RESTART;
	}
	return follows_call(regs->rip);
}

void od_divert(struct od_cpu *cpu, const siginfo_t *info, struct ucontext *context)
{
	struct sigcontext *regs = &context->uc_mcontext;

	memcpy(&cpu->regs, regs, sizeof(cpu->regs));
	cpu->regs.rflags &= OD_USER_FLAGS | OD_FIXED_FLAGS;
	cpu->trap = *info;
	cpu->trap_number = regs->trapno;
	cpu->trap_error = regs->err;
	cpu->in_program = false;
	regs->rip = (__u64)od_diverted;
	regs->rsp = (__u64)cpu->stack;
	regs->eflags = OD_FIXED_FLAGS;
}

static bool raised_by_instruction(const siginfo_t *info)
{
	__u64 faults = OD_RESERVED_SIGNALS | OD_SIGNAL_BIT(SIGFPE) | OD_SIGNAL_BIT(SIGILL) |
		       OD_SIGNAL_BIT(SIGTRAP);

	return info->si_code > 0 && faults & OD_SIGNAL_BIT(info->si_signo);
}

static void handle(int signal, siginfo_t *info, struct ucontext *context)
{
	struct sigcontext *regs = &context->uc_mcontext;
	struct od_cpu *cpu = od_cpu();

	if (!raised_by_instruction(info)) {
		od_on_signal(cpu, info, context);
	} else if (cpu->in_program && !in_engine(regs->rip)) {
		od_divert(cpu, info, context);
	} else if (regs->rip >= (__u64)od_peek_word && regs->rip < (__u64)od_faulted) {
		regs->rax = regs->rip == (__u64)od_peek_word ? 0 : (__u64)info->si_addr | 1;
		regs->rip = (__u64)od_faulted;
	} else if (od_is_seccomp_trap(info)) {
		if (follows_call(regs->rip))
			cpu->trap = *info;
		regs->rax = -ENOSYS;
	} else {
		od_on_crash(signal, regs->rip);
	}
}

void od_set_action(int signal, __sighandler_t action, __u64 flags)
{
	struct sigaction real = { action, flags | SA_RESTORER, od_signal_return, ~0ul };

	od_sys(rt_sigaction, signal, &real, NULL, sizeof(real.sa_mask));
}

void od_catch(int signal, __u64 flags)
{
	od_set_action(signal, (void *)handle, flags | SA_SIGINFO | SA_ONSTACK | SA_RESTART);
}

static void answer_cpuid(struct od_registers *regs)
{
	struct od_cpuid answer = od_cpuid_answer(od_facts, regs->rax, regs->rcx);

	regs->rax = answer.eax, regs->rbx = answer.ebx;
	regs->rcx = answer.ecx, regs->rdx = answer.edx;
}

/* The first byte is "hlt" at a rewritten site, and the original where the hardware trapped. */
static bool emulate_instruction(struct od_cpu *cpu)
{
	__u8 code[3] = { 0 };

	if (od_patch_locate(cpu->regs.rip) != cpu->regs.rip)
		return true;
	od_peek(code, cpu->regs.rip, sizeof(code));
	if (code[0] != OD_HLT && code[0] != 0x0f)
		return false;
	if (code[1] == 0xa2) {
		cpu->regs.rip += 2;
		answer_cpuid(&cpu->regs);
	} else if (code[1] == 0x31) {
		cpu->regs.rip += 2;
		od_on_counter(cpu, OD_INSN_RDTSC);
	} else if (code[1] == 0x01 && code[2] == 0xf9) {
		cpu->regs.rip += 3;
		od_on_counter(cpu, OD_INSN_RDTSCP);
	} else if (code[1] == 0x01 && code[2] == 0xd0 && (__u32)cpu->regs.rcx <= 1) {
		/* xgetbv. Register 1 tells what is in use, and may name more than is. */
		cpu->regs.rip += 3;
		cpu->regs.rax = (__u32)od_facts->xcr0;
		cpu->regs.rdx = 0;
	} else {
		return false;
	}
	return true;
}

static void trapped_call(struct od_cpu *cpu)
{
	if (cpu->trap.si_arch != AUDIT_ARCH_X86_64) {
		cpu->regs.rax = -ENOSYS;
		return;
	}
	od_patch_call(cpu->regs.rip, cpu->regs.rax);
	cpu->regs.rcx = cpu->regs.rip;
	cpu->regs.r11 = cpu->regs.rflags;
	od_on_call(cpu);
}

void od_sort_trap(struct od_cpu *cpu)
{
	const siginfo_t *trap = &cpu->trap;

	if (!raised_by_instruction(trap))
		od_on_stop(cpu);
	else if (trap->si_signo == SIGSYS && trap->si_code == SYS_USER_DISPATCH)
		trapped_call(cpu);
	else if (trap->si_signo != SIGSEGV || trap->si_code != SI_KERNEL ||
		 !emulate_instruction(cpu))
		od_on_fault(cpu);
}
