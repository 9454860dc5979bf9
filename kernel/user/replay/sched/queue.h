/* SPDX-License-Identifier: MIT */
/*
 * Which tasks can run, and how one waits.
 *
 * A task waits in one of two ways. It is blocked in an added call, or it is in a matched one until
 * the order reaches that step, interruptibly if the call is a wait. Either way @task->wait says
 * what it waits for: an @object, a futex, or as many of @task->interests as @values[0] counts. An
 * interruptible wait is @overdue once its futex has been woken.
 */
#ifndef OD_REPLAY_SCHED_QUEUE_H
#define OD_REPLAY_SCHED_QUEUE_H

#include "kernel/abi/tuning.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/base/world.h"

static inline bool od_ends_within(const struct od_step *step, __u64 time)
{
	return od_time_of(step) <= od_world->now + time;
}

/* Whether a blocked task's wait is over, but for time. Sets @task->wake if so. */
bool od_can_go_on(struct od_task *task);
/* Of those that can go on, the one that the order wants first. */
struct od_task *od_find_freed(void);
/* Whether it is still blocked where the recorded task went on. */
bool od_starves(const struct od_task *task);
/* Runs whoever is next. Returns when the calling task is run again. */
void od_run_next(void);
/* Marks the task as away, and hands the run token over. */
void od_step_aside(struct od_task *task);
/* Runs whoever is next, in place of a task that has ended or moved, or of none. */
void od_run_others(void) __attribute__((noreturn));
/* Runs others until the task's next step is due, or it is woken. */
void od_await_step(struct od_task *task);
/* Runs others until the task's next step is due, then moves past it. NULL if it was traded. */
const struct od_step *od_take_step(struct od_task *task);
/* Moves past that step, once it is due. */
const struct od_step *od_take_due_step(struct od_task *task);
/* Waits for real, under @task->wait_mask. Returns at once if there is no need. */
enum od_wake od_wait_for(struct od_task *task, struct od_wait wait);
/* Counts a call that found nothing to do. A task that keeps making them lets the world move on. */
void od_idle(struct od_task *task);
/* Wakes an interruptible task. It finds out whether there is news, as only it can read its call. */
void od_wake_task(struct od_task *task);
/* Likewise for each of its tasks that is in an interruptible wait, since it has a signal. */
void od_wake_process(const struct od_process *process);

#endif
