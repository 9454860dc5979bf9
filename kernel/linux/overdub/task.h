/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A recorded task. Each one records itself, so nothing here needs a lock.
 *
 * From a sync point until its code runs again, a task goes through these steps:
 *
 *	a call		od_arrive, gather the inputs, the call, read the outputs, od_commit
 *	rdtsc		od_arrive, od_commit
 *	each signal	[od_arrive, if nothing came before it], build the frame, od_commit
 *	at last		od_crew_resume
 */
#ifndef OD_LINUX_TASK_H
#define OD_LINUX_TASK_H

#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/timekeeping.h>
#include <linux/timer.h>

#include "kernel/core/events.h"
#include "kernel/core/interrupt.h"
#include "kernel/core/order.h"
#include "kernel/core/stored.h"
#include "kernel/core/support.h"

struct od_crew;
struct od_recording;

/* Memory that lasts until the task's next sync point. */
struct od_scratch {
	char *base;
	size_t used;
	struct od_spill *spills; /* what did not fit in @base */
};

/* What the threads of a process share. */
struct od_process {
	refcount_t users;
	atomic_t logging; /* threads that may still log an event */
	atomic_t ending; /* 1 once a thread has set @ends_process */
	atomic64_t closed; /* the time of the latest event that frees a descriptor */
};

/* Reached through task_struct.overdub, which only the task itself clears. */
struct od_task {
	struct od_recording *recording; /* holds a reference */
	struct od_process *process; /* likewise */
	struct task_struct *thread;
	struct od_crew *crew; /* page ownership; NULL before the first exec */
	struct od_ring ring;
	struct od_scratch scratch;
	struct timer_list kick; /* runs while @signal_waits */
	u32 id; /* in the log */
	u32 index; /* of its channel */
	u64 time; /* of the event in @draft; 0 if it needs none of its own */
	u64 signal_came; /* when @signal_waits was set */
	bool started; /* its first event is logged */
	bool ended; /* its last event is logged, or was cut short */
	bool exiting; /* it has been through overdub_exit */
	bool at_sync; /* none of its code has run since it reached a sync point */
	bool signal_waits; /* a handler is due at the next sync point */
	bool signal_first; /* @call was put off, so that a handler can run before it */
	bool unlogged; /* @call has begun, and has no event yet */
	bool ends_process; /* @draft is the event that ends all its threads */
	enum od_signal_place place; /* of the signal that is being delivered */
	int resumable; /* the call that restart_syscall would go on with, or -1 */
	const char *program; /* the name that @call has begun to exec, or NULL */
	struct od_call call;
	struct od_draft draft;
	struct od_channel dead_end; /* where @ring points once an event was cut short */
};

static inline u64 od_now(void)
{
	return od_event_time(ktime_get_ns());
}

/* Gives @thread a channel and a place in @process, or in a new one if that is NULL. */
struct od_task *od_task_new(struct od_recording *recording, struct od_process *process,
			    struct task_struct *thread);

/* Frees the current task's @task. It goes on unrecorded, unless it is dying. */
void od_task_leave(struct od_task *task);

void od_scratch_reset(struct od_task *task);

/* False once the recording has stopped. The task then leaves it at its next sync point. */
bool od_logging(const struct od_task *task);

/*
 * Appends @draft to the current task's stream and publishes it. A @time of 0 means that of the
 * task's previous event. Sleeps while the ring is full, for a few seconds at most if the drain has
 * stalled. It reads no user memory and takes no lock but a spinlock of the recording's.
 */
void od_log(struct od_task *task, struct od_draft *draft, u64 time);

/* Notes that the task's code has reached a sync point, which an event must then mark. */
void od_arrive(struct od_task *task);

/* Logs @task->draft at @task->time. */
void od_commit(struct od_task *task);

/* Ends the recording. Like od_warn, it may sleep. */
void od_stop(struct od_recording *recording, const char *reason);

/* clone.c: whether the task is the first to end its process, and so must log that end. */
bool od_claim_end(struct od_task *task);

/* instructions.c: whether the current task's rdtsc and cpuid trap. */
void od_trap_instructions(bool trap);

/* signals.c: lets the kernel see the signals that were waiting for a sync point. */
void od_reveal_signals(struct od_task *task);

#endif
