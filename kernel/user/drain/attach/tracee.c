// SPDX-License-Identifier: MIT
#include "kernel/user/drain/attach/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/user/drain/util.h"

#define PATIENCE (2 * SECOND)
#define NUDGE 50 /* microseconds */
#define SYSCALL_SIZE 2
#define SYSCALL_STOP (SIGTRAP | 0x80)

/* The kernel's own results for a call that it means to start again. */
#define RESTART_FIRST (-516)
#define RESTART_LAST (-512)

#define REGISTERS(X)                                                                               \
	X(r8)                                                                                      \
	X(r9)                                                                                      \
	X(r10)                                                                                     \
	X(r11)                                                                                     \
	X(r12) X(r13) X(r14) X(r15) X(rdi) X(rsi) X(rbp) X(rbx) X(rdx) X(rax) X(rcx) X(rsp) X(rip)

int tracee_open(struct tracee *tracee, pid_t pid, pid_t tid)
{
	char *path = text_of("/proc/%d/mem", tid);
	int error;

	*tracee = (struct tracee){ .pid = pid, .memory = open(path, O_RDWR | O_CLOEXEC) };
	error = tracee->memory < 0 ? -errno : 0;
	free(path);
	return error;
}

int tracee_seize(struct tracee *tracee, pid_t tid)
{
	if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD))
		return -errno;
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	APPEND(tracee->threads, tracee->thread_count)->tid = tid;
	return 0;
}

/* Returns the status, as a wait gives it. The guardian keeps SIGCHLD blocked. */
static int await_stop(pid_t tid, __s64 deadline)
{
	sigset_t child;
	int status;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	for (pid_t got; (got = waitpid(tid, &status, __WALL | WNOHANG)) != tid;) {
		if (got < 0 || now(CLOCK_MONOTONIC) > deadline)
			return got < 0 ? -ESRCH : -ETIMEDOUT;
		sigtimedwait(&child, NULL, &(struct timespec){ 0, 10 * MILLISECOND });
	}
	return WIFSTOPPED(status) ? status : -ESRCH;
}

static int await_thread(struct thread *thread, __s64 deadline)
{
	int status;

	/* A signal came first. It is delivered, and any stop uses the request up. */
	while ((status = await_stop(thread->tid, deadline)) >= 0 &&
	       status >> 16 != PTRACE_EVENT_STOP) {
		ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
		ptrace(PTRACE_CONT, thread->tid, 0, WSTOPSIG(status));
	}
	if (status < 0 || ptrace(PTRACE_GETREGS, thread->tid, 0, &thread->regs) ||
	    ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(thread->mask), &thread->mask))
		return status < 0 ? status : -errno;
	thread->is_stopped = true;
	return WSTOPSIG(status) == SIGTRAP ? 0 : -EBUSY;
}

int tracee_await(struct tracee *tracee)
{
	__s64 deadline = now(CLOCK_MONOTONIC) + PATIENCE;
	size_t kept = 0;
	int first_error = 0;

	for_each(thread, tracee->threads, tracee->thread_count)
	{
		int error = thread->is_stopped ? 0 : await_thread(thread, deadline);

		if (error == -ESRCH)
			continue;
		tracee->threads[kept++] = *thread;
		first_error = first_error ?: error;
	}
	tracee->thread_count = kept;
	return first_error ?: kept ? 0 : -ESRCH;
}

void tracee_nudge(struct thread *thread)
{
	thread->is_stopped = false;
	ptrace(PTRACE_CONT, thread->tid, 0, 0);
	usleep(NUDGE);
	ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
}

static bool set_mask(pid_t tid, __u64 mask)
{
	return !ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &mask);
}

/* All signals are blocked, so any other stop is for job control. It takes effect afterwards. */
static int run_to_call(pid_t tid)
{
	int status = 0;

	do {
		bool is_signal = status && !(status >> 16);

		if (ptrace(PTRACE_SYSCALL, tid, 0, is_signal ? WSTOPSIG(status) : 0))
			return -errno;
		status = await_stop(tid, INT64_MAX);
	} while (status >= 0 && WSTOPSIG(status) != SYSCALL_STOP);
	return status < 0 ? status : 0;
}

long tracee_call(struct tracee *tracee, long number, const __u64 args[6])
{
	struct user_regs_struct regs = tracee->threads->regs;
	pid_t tid = tracee->threads->tid;

	regs.rip = tracee->gadget;
	regs.orig_rax = -1;
	regs.rax = number;
	regs.rdi = args[0], regs.rsi = args[1], regs.rdx = args[2];
	regs.r10 = args[3], regs.r8 = args[4], regs.r9 = args[5];
	if (!set_mask(tid, ~0ull) || ptrace(PTRACE_SETREGS, tid, 0, &regs))
		return -errno;
	return run_to_call(tid) ?: run_to_call(tid) ?: ptrace(PTRACE_GETREGS, tid, 0, &regs) ? -errno : (long)regs.rax;
}

int tracee_read(const struct tracee *tracee, __u64 address, void *bytes, size_t size)
{
	return pread(tracee->memory, bytes, size, address) == (ssize_t)size ? 0 : -EIO;
}

int tracee_write(const struct tracee *tracee, __u64 address, const void *bytes, size_t size)
{
	return pwrite(tracee->memory, bytes, size, address) == (ssize_t)size ? 0 : -EIO;
}

void tracee_release(struct tracee *tracee)
{
	for_each(thread, tracee->threads, tracee->thread_count)
	{
		if (!thread->is_stopped)
			continue;
		thread_restart_call(thread);
		ptrace(PTRACE_SETREGS, thread->tid, 0, &thread->regs);
		set_mask(thread->tid, thread->mask);
		ptrace(PTRACE_DETACH, thread->tid, 0, 0);
	}
	close(tracee->memory);
	free(tracee->threads);
	*tracee = (struct tracee){ .pid = tracee->pid, .memory = -1 };
}

struct od_registers thread_registers(const struct thread *thread)
{
#define GET(name) .name = thread->regs.name,
	return (struct od_registers){ .rflags = thread->regs.eflags, REGISTERS(GET) };
}

void thread_set_registers(struct thread *thread, const struct od_registers *regs)
{
#define SET(name) thread->regs.name = regs->name;
	REGISTERS(SET);
	thread->regs.eflags = regs->rflags;
	thread->regs.orig_rax = -1;
}

void thread_restart_call(struct thread *thread)
{
	struct user_regs_struct *regs = &thread->regs;
	long number = regs->orig_rax, result = regs->rax;

	regs->orig_rax = -1;
	if (number < 0 || number == SYS_close ||
	    (result != -EINTR && (result < RESTART_FIRST || result > RESTART_LAST)))
		return;
	regs->rax = number;
	regs->rip -= SYSCALL_SIZE;
}
