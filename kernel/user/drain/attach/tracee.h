/* SPDX-License-Identifier: MIT */
/* A process whose threads the guardian holds with ptrace. Functions return 0 or a negative errno.
 */
#ifndef OD_DRAIN_TRACEE_H
#define OD_DRAIN_TRACEE_H

#include <linux/types.h>
#include <stdbool.h>
#include <sys/types.h>
#include <sys/user.h>

#include "logfmt/format.h"

struct thread {
	pid_t tid;
	bool is_stopped;
	struct user_regs_struct regs; /* with which it is to go on */
	__u64 mask;
};

struct tracee {
	pid_t pid;
	int memory;
	struct thread *threads;
	size_t thread_count;
	__u64 gadget; /* the address of a "syscall" instruction */
};

/* Reaches the memory, through any one of the threads. */
int tracee_open(struct tracee *tracee, pid_t pid, pid_t tid);

/* Asks one more thread to stop. */
int tracee_seize(struct tracee *tracee, pid_t tid);

/* Waits until all have. Those that have ended are dropped. -EBUSY means that a signal stopped it.
 */
int tracee_await(struct tracee *tracee);

/* Lets a stopped thread run for a moment. tracee_await() must follow. */
void tracee_nudge(struct thread *thread);

/* Has the first thread make a call, and returns its result. */
long tracee_call(struct tracee *tracee, long number, const __u64 args[6]);

#define TRACEE_CALL(tracee, name, ...) tracee_call(tracee, SYS_##name, (__u64[6]){ __VA_ARGS__ })

int tracee_read(const struct tracee *tracee, __u64 address, void *bytes, size_t size);
int tracee_write(const struct tracee *tracee, __u64 address, const void *bytes, size_t size);

/* Lets the threads go on, with their @regs and @mask. */
void tracee_release(struct tracee *tracee);

struct od_registers thread_registers(const struct thread *thread);
void thread_set_registers(struct thread *thread, const struct od_registers *regs);

/* A call that the stop cut short is to start again. */
void thread_restart_call(struct thread *thread);

#endif
