/* SPDX-License-Identifier: MIT */
/*
 * The border between the program and the engine.
 *
 * Control crosses it in three ways: a rewritten call site jumps to the engine, an instruction
 * traps, or a signal stops the program. Each saves the program's registers in the kernel thread's
 * od_cpu, which the GS base points to, and calls one of the od_on_ functions on the engine's
 * stack. When that returns, the program goes on with whatever registers it left there.
 */
#ifndef OD_CPU_H
#define OD_CPU_H

#define OD_CPU_RCX 112
#define OD_CPU_ENTRY 144
#define OD_CPU_STACK 152
#define OD_CPU_JUMP 160
#define OD_CPU_SELF 168
#define OD_CPU_IN_PROGRAM 176
#define OD_CPU_COUNTER_ENTRY 184

/* The flags that a program can change, and those that are always set. */
#define OD_USER_FLAGS 0x200cd5
#define OD_FIXED_FLAGS 0x202

#ifndef __ASSEMBLER__

#include "kernel/user/sys.h"

#include <asm/sigcontext.h>
#include <asm/ucontext.h>

#define OD_STACK_SIZE (256ul << 10)
#define OD_SIGNAL_STACK_SIZE (64ul << 10)

struct od_cpu {
	struct od_registers regs;
	void (*entry)(void);
	void *stack;
	__u64 jump; /* where @regs.rip really is */
	struct od_cpu *self;
	__u8 in_program; /* also the selector of Syscall User Dispatch */
	void (*counter_entry)(void); /* set by an engine that calls od_patch_counter */
	struct od_scratch *scratch;
	/* The signal behind the latest trap, and what the processor said of it. */
	siginfo_t trap;
	__u64 trap_number, trap_error;
};

_Static_assert(offsetof(struct od_cpu, regs.rcx) == OD_CPU_RCX, "rcx");
_Static_assert(offsetof(struct od_cpu, counter_entry) == OD_CPU_COUNTER_ENTRY, "counter_entry");
_Static_assert(offsetof(struct od_cpu, entry) == OD_CPU_ENTRY, "entry");
_Static_assert(offsetof(struct od_cpu, stack) == OD_CPU_STACK, "stack");
_Static_assert(offsetof(struct od_cpu, jump) == OD_CPU_JUMP, "jump");
_Static_assert(offsetof(struct od_cpu, self) == OD_CPU_SELF, "self");
_Static_assert(offsetof(struct od_cpu, in_program) == OD_CPU_IN_PROGRAM, "in_program");

static inline struct od_cpu *od_cpu(void)
{
	struct od_cpu *cpu;

	__asm__ volatile("mov %%gs:%c1, %0" : "=r"(cpu) : "i"(OD_CPU_SELF));
	return cpu;
}

static inline void od_call_args(const struct od_registers *regs, __u64 *args)
{
	args[0] = regs->rdi, args[1] = regs->rsi, args[2] = regs->rdx;
	args[3] = regs->r10, args[4] = regs->r8, args[5] = regs->r9;
}

/* The recorder and the replayer each define these. */
void od_main(__u64 *kernel_stack) __attribute__((noreturn));
void od_on_call(struct od_cpu *cpu);
void od_on_counter(struct od_cpu *cpu, enum od_insn insn); /* rip is already past it */
void od_on_diverted(struct od_cpu *cpu); /* any trap, which it passes to od_sort_trap */
void od_on_fault(struct od_cpu *cpu);
void od_on_stop(struct od_cpu *cpu); /* after od_divert */
/* A signal that no instruction raised. Runs in its handler, at any point of the engine too. */
void od_on_signal(struct od_cpu *cpu, siginfo_t *info, struct ucontext *context);
/* The engine could not reach the program's memory. Returns true if it should try again. */
bool od_on_unreachable(__u64 address);
void od_on_crash(int signal, __u64 rip) __attribute__((noreturn));
extern const struct od_facts *od_facts;

/* trap.c */
#define OD_SIGNAL_BIT(signal) (1ul << ((signal)-1))
/* These are always caught and never blocked, whatever the program asks. */
#define OD_RESERVED_SIGNALS (OD_SIGNAL_BIT(SIGSYS) | OD_SIGNAL_BIT(SIGSEGV) | OD_SIGNAL_BIT(SIGBUS))

/*
 * A poke is the engine's own signal, which interrupts a blocking call or code that runs too long.
 * It is a SIGSEGV. A pending signal swallows a second of its number, and a swallowed fault simply
 * happens again, where a swallowed SIGSYS would lose a system call.
 */
#define OD_POKE ((void *)OD_POKE_VALUE)

static inline bool od_is_poke(const siginfo_t *info)
{
	return info->si_signo == SIGSEGV && info->si_ptr == OD_POKE;
}

static inline bool od_is_seccomp_trap(const siginfo_t *info)
{
	return info->si_signo == SIGSYS && info->si_code == SYS_SECCOMP;
}

/* Makes a timer on @clock that pokes the calling thread. Returns its id. */
int od_poke_timer(int clock);
void od_set_timer(int timer, __u64 interval);

/* Makes the calling kernel thread's calls trap. Needed again after each clone. */
int od_cpu_attach(struct od_cpu *cpu, void *signal_stack);
void od_catch(int signal, __u64 flags);
void od_set_action(int signal, __sighandler_t action, __u64 flags);
void od_block(__u64 signals);
/* Makes rdtsc trap, and cpuid where the machine can, or lets them run again. */
void od_trap_counter(bool trap);
void od_trap_cpuid(bool trap);
/* Whether a signal came at an instruction of the program's own. */
bool od_interrupted_program(const struct ucontext *context);
/* In that case, makes the handler return to od_on_stop. */
void od_divert(struct od_cpu *cpu, const siginfo_t *info, struct ucontext *context);

/* Calls whichever of the od_on_ functions the trap is for. */
void od_sort_trap(struct od_cpu *cpu);

/* An eight-byte "nop", which follows each "syscall" that is made for the program. */
#define OD_CALL_MARK 0x0d0d0d0d00841f0ful

/*
 * Makes a call that od_interrupted_call can recognise. If a seccomp filter traps it, it returns
 * -ENOSYS, and the od_cpu's @trap has the signal. It is inline, because the kernel leaves the
 * processor unable to predict any return from a function that was entered before the call.
 */
static inline __attribute__((always_inline)) long od_program_syscall(long number, const __u64 *args)
{
	register __u64 r10 __asm__("r10") = args[3], r8 __asm__("r8") = args[4],
			   r9 __asm__("r9") = args[5];
	__u64 rcx = 0;

	__asm__ volatile("syscall; .long %c[mark], %c[more]"
			 : "+a"(number), "+c"(rcx)
			 : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8),
			   "r"(r9), [mark] "i"((int)OD_CALL_MARK), [more] "i"(OD_CALL_MARK >> 32)
			 : "r11", "memory");
	return number;
}

/* Whether a signal cut that call short. If the kernel would restart it, it returns OD_RESTART. */
bool od_interrupted_call(struct ucontext *context);

/* entry.S */
void od_resume(void) __attribute__((noreturn));
/* Clones with @args, whose stack is the engine's. The child calls @start(@argument). */
long od_clone(const __u64 *args, void (*start)(void *), void *argument);
/* Saves the engine's stack pointer in *@from, and returns on the stack @to. */
void od_switch(void **from, void *to);
/* Eight bytes of the program's, or 0 if they cannot be read. */
__u64 od_peek_word(__u64 address);

#endif
#endif
