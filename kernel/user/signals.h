/* SPDX-License-Identifier: MIT */
/*
 * The program's view of signals: its handlers, masks, alternate stacks and frames. The kernel
 * sees none of them. Recording and replay build each frame with this same code, so that the
 * program's stack is the same in both.
 */
#ifndef OD_SIGNALS_H
#define OD_SIGNALS_H

#include "kernel/user/cpu.h"

#define OD_SIGNALS 64
#define OD_UNBLOCKABLE (OD_SIGNAL_BIT(SIGKILL) | OD_SIGNAL_BIT(SIGSTOP))

/* A process's. */
struct od_actions {
	struct sigaction of[OD_SIGNALS + 1];
};

/* A task's. */
struct od_handling {
	struct od_actions *actions;
	__u64 mask;
	stack_t stack;
};

enum od_effect {
	OD_IGNORES,
	OD_STOPS,
	OD_KILLS,
	OD_HANDLES
};

enum od_effect od_signal_effect(const struct od_actions *actions, int signal);

/* Like it, for a signal that an instruction raised, which cannot be ignored or blocked. */
enum od_effect od_fault_effect(const struct od_handling *handling, int signal);

/* As exec leaves them. */
void od_signals_reset(struct od_handling *handling, __u64 ignored);
__u64 od_signals_ignored(const struct od_actions *actions);

/* Carries out a call of the OD_HANDLING family. rt_sigreturn changes all of @regs. */
long od_signals_call(struct od_handling *handling, const struct od_call *call,
		     struct od_registers *regs);

/* The copy of the mask that @call is to wait under, or NULL. The kernel is passed that copy. */
__u64 *od_wait_mask(struct od_call *call);

/* What kills a task whose stack has no room for a frame. */
extern const siginfo_t od_no_room;

/* Makes the program start call @number again. */
static inline void od_restart_call(struct od_registers *regs, __u64 number)
{
	regs->rax = number;
	regs->rip -= 2;
}

/* Decides between a restart and EINTR for call @number, which @signal cut short. */
void od_signals_interrupt(const struct od_handling *handling, int signal, __u64 number,
			  struct od_registers *regs);

/*
 * Enters the handler. @mask was in force when the signal came. @fault says that it is @cpu's
 * latest trap. Returns false if the stack has no room for the frame.
 */
bool od_signals_enter(struct od_handling *handling, const siginfo_t *info, __u64 mask, bool fault,
		      struct od_cpu *cpu);

/* Like it, with a frame that is in place at @frame_at already. */
void od_signals_enter_at(struct od_handling *handling, int signal, __u64 mask, __u64 frame_at,
			 struct od_registers *regs);

#endif
