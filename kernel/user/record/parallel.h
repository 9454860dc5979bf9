/* SPDX-License-Identifier: MIT */
/*
 * Recording with no turns.
 *
 * Program code runs whenever it likes. The turn is only a lock on the engine's own state, which a
 * task holds from the start of a call that changes that state until the call is logged. In place
 * of handovers, each event says how long the code before it ran, so that replay can guess the
 * order. Replay may then miss the recorded outputs, so their bytes are logged too.
 */
#ifndef OD_RECORD_PARALLEL_H
#define OD_RECORD_PARALLEL_H

#include "kernel/user/record/turns.h"

/* A shorter stretch counts as taking no time. Its length would tell little, and compress badly. */
#define OD_LEAST_STRETCH OD_MICROSECOND

static inline bool od_times_stretches(void)
{
	return od_parallel() && od_has_company();
}

/* The task's code has just stopped. */
static inline void od_note_arrival(struct od_task *task)
{
	if (od_times_stretches())
		task->arrived = od_now();
}

/* For an event at @time, after which the task's code goes on at @now. */
static inline struct od_stretch od_end_stretch(struct od_task *task, __u64 time, __u64 now)
{
	__u64 ran = task->arrived - od_min(task->arrived, task->resumed ?: task->arrived);

	/* The event's time tells as much, and a constant takes no room. */
	if (time == task->arrived)
		ran = ~0u;
	else if (ran < OD_LEAST_STRETCH)
		ran = 0;
	task->arrived = task->resumed = now;
	return (struct od_stretch){ od_min(ran, ~0u), od_min(now - od_min(now, time), ~0u) };
}

/* Such a call takes only addresses that are free, so it needs the turn only once it has them. */
static inline bool od_maps_anywhere(const struct od_call *call)
{
	return call->number == __NR_mmap && !(call->args[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE));
}

/* Takes the turn if the current call needs it, and otherwise lets go of it. */
void od_guard_call(struct od_task *task);
/* Logs @task->draft, and lets go of the turn. */
void od_commit_in_parallel(struct od_task *task);
/* Whether what is written to it is logged. A file that replay keeps is told by checksums. */
bool od_keeps_written(const struct od_fd *fd);
/* Adds what the finished call wrote, if so. */
void od_capture_written(struct od_task *task);
/* The first program has inherited @fd. */
void od_note_inherited(struct od_task *task, int fd);
/* Whether a fault may only be due to another thread's rewriting of code. It says so once. */
bool od_met_rewriting(struct od_task *task);

#endif
