/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks of the overdub recorder. All but overdub_task_init() act on the current task, and may
 * only be called if overdub_active(). They may sleep, unless they say otherwise.
 */
#ifndef _LINUX_OVERDUB_H
#define _LINUX_OVERDUB_H

#include <linux/jump_label.h>
#include <linux/sched.h>
#include <linux/signal_types.h>

struct linux_binprm;
struct pt_regs;

#ifdef CONFIG_OVERDUB
/* Set while the task's @overdub is. It leaves enum syscall_work_bit room to grow. */
#define SYSCALL_WORK_BIT_OVERDUB 30
#define SYSCALL_WORK_OVERDUB BIT(SYSCALL_WORK_BIT_OVERDUB)

/* The sysctl kernel.overdub. */
DECLARE_STATIC_KEY_FALSE(overdub_enabled);

static __always_inline bool overdub_active(void)
{
	return static_branch_unlikely(&overdub_enabled) && unlikely(current->overdub);
}

static inline void overdub_task_init(struct task_struct *task)
{
	task->overdub = NULL;
	clear_task_syscall_work(task, OVERDUB);
}
#else
#define SYSCALL_WORK_OVERDUB 0

static __always_inline bool overdub_active(void)
{
	return false;
}

static inline void overdub_task_init(struct task_struct *task)
{
}
#endif

/*
 * Makes system call @nr, logs it and returns -1, or returns @nr to leave it to the caller. @nr is
 * -1 if seccomp or a tracer has answered already.
 */
int overdub_syscall(struct pt_regs *regs, int nr);

/* A 32-bit call or a vsyscall is about to be made. That ends the recording. */
void overdub_foreign_call(void);

/* Returns true if a general protection fault came from an instruction that the recorder traps. */
bool overdub_emulate(struct pt_regs *regs);

/* On the way to user mode, after signals, if TIF_NOTIFY_RESUME was set. */
void overdub_resume(struct pt_regs *regs);

/* As dequeue_signal(), under the same lock, but a signal with a handler waits for a sync point. */
int overdub_dequeue_signal(kernel_siginfo_t *info, enum pid_type *type);

/* Around the building of a signal frame. @regs already say whether a call starts again. */
void overdub_before_frame(struct pt_regs *regs);
void overdub_after_frame(struct ksignal *ksig, struct pt_regs *regs, bool failed);

/* @info is not valid for SIGKILL, which also stands for the end of the whole process. */
void overdub_fatal_signal(int signal, const kernel_siginfo_t *info);

/* exec is about to open a program or an interpreter. */
void overdub_exec_opens(int base, const char *path);

/* exec cannot return, and the other threads have gone. */
void overdub_exec_begins(struct linux_binprm *bprm);

/* The new program's credentials are in force. */
void overdub_exec_has_creds(struct linux_binprm *bprm);

bool overdub_hides_vdso(void);

/* On the parent, before @child first runs. @tid is what the parent's call returns. */
void overdub_forked(struct task_struct *child, pid_t tid, u64 clone_flags);

void overdub_child_starts(void);
void overdub_exit(void);

/* An exit or an exec has made its last store to the program's memory. */
void overdub_mm_released(void);

#endif
