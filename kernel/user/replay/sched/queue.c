// SPDX-License-Identifier: MIT
/* Which tasks can run, and how one waits. */
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/upcalls.h"
#include "kernel/user/replay/sched/coroutine.h"

bool od_can_go_on(struct od_task *task)
{
	const struct od_wait *wait = &task->wait;

	if (wait->ready && wait->ready(task))
		task->wake = OD_WAKE_READY;
	else if (task->process->fate == OD_DOOMED && !od_has_steps(task->process))
		task->wake = OD_WAKE_SIGNAL;
	else if (!wait->deaf && od_find_pending(task, task->wait_mask, wait->outside))
		task->wake = OD_WAKE_SIGNAL;
	else
		return false;
	return true;
}

struct od_task *od_find_freed(void)
{
	struct od_task *found = NULL;

	if (!od_world->stirred)
		return NULL;
	for_each_task(task)
		if (task->state == OD_BLOCKED && od_can_go_on(task) &&
		    (!found ||
		     od_world->cursors[task->number] - 1 < od_world->cursors[found->number] - 1))
			found = task;
	od_world->stirred = found;
	return found;
}

bool od_starves(const struct od_task *task)
{
	return task->state == OD_BLOCKED && task->wait.overdue && !od_plan->truncated &&
	       !od_recorded_task(task->number)->killed;
}

/* Returns NULL if the order waits for a task that is away. */
static struct od_task *choose(void)
{
	struct od_task *next;

	do
		next = od_world->mode.choose();
	while (!next);
	if (next->state == OD_AWAY)
		return NULL;
	od_world->blocked -= next->state == OD_BLOCKED;
	next->state = OD_RUNNING;
	return next;
}

void od_run_next(void)
{
	od_switch_to(choose());
}

void od_step_aside(struct od_task *task)
{
	task->state = OD_AWAY;
	od_hand_over(choose());
}

void od_run_others(void)
{
	od_run_next();
	__builtin_trap();
}

void od_await_step(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	if (od_position(step) != od_world->head || od_world->stirred ||
	    od_world->next_deadline <= od_time_of(step)) {
		task->state = OD_ORDERED;
		od_run_next();
	}
}

const struct od_step *od_take_step(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	if (od_position(step) == od_world->head || !od_world->mode.runs_ahead ||
	    !od_world->mode.runs_ahead(task, step))
		od_await_step(task);
	if (!task->traded)
		return od_take_due_step(task);
	task->traded = false;
	return NULL;
}

const struct od_step *od_take_due_step(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	if (od_world->mode.reach && od_position(step) == od_world->head)
		od_world->mode.reach(step);
	od_pass_step(task->number);
	task->latest = od_position(step);
	task->waits = !step->next && od_item_of(step, OD_ITEM_WAITS, 0);
	return step;
}

/* A thread may wait for another in naps: a few, or more while that one only waits for its turn. */
static bool may_poll(const struct od_task *task, __u64 length)
{
	if (length >= 2 * OD_MOMENT)
		return false;
	for_each_thread(other, task->process)
		if (other->state == OD_ORDERED && (!other->interruptible || other->wait.overdue))
			return true;
	return task->timeouts < OD_SELDOM;
}

static void block(struct od_task *task, const struct od_wait *wait)
{
	__u64 start = od_max(task->not_before, od_world->settled);
	__u64 length = wait->deadline - od_min(wait->deadline, od_world->now);
	bool polls = may_poll(task, length);

	od_world->next_deadline = od_min(od_world->next_deadline, wait->deadline);
	od_world->blocked++;
	task->state = OD_BLOCKED;
	od_run_next();
	if (task->wake == OD_WAKE_TIMEOUT && !wait->deaf) {
		if (!polls)
			task->not_before = od_max(task->not_before, start + length);
		task->slept_until = wait->deadline;
	} else if (task->wake != OD_WAKE_TIMEOUT && !wait->handed_over) {
		task->not_before = od_world->now;
	}
}

enum od_wake od_wait_for(struct od_task *task, struct od_wait wait)
{
	task->wait = wait;
	if (!od_can_go_on(task))
		block(task, &wait);
	if (task->process->fate == OD_DOOMED)
		od_upcalls.end_if_vanished(task->process);
	if (task->wake == OD_WAKE_TIMEOUT)
		task->idle_calls++;
	if (wait.deadline <= od_world->now)
		task->timeouts++;
	return task->wake;
}

void od_idle(struct od_task *task)
{
	__u64 excess;

	if (od_world->live || ++task->idle_calls < OD_LOST)
		return;
	excess = od_min(task->idle_calls - OD_LOST + 1, (__u32)OD_BUSY);
	/* The cube is in nanoseconds, so the waits grow from nothing to about a second. */
	od_wait_for(task, (struct od_wait){ .deadline = od_world->now + excess * excess * excess,
					    .outside = task->call.row->family == OD_POLL ||
						       task->call.row->family == OD_READ ||
						       task->call.row->family == OD_ACCEPT,
					    .what = "time to pass" });
}

static bool always(struct od_task *task)
{
	(void)task;
	return true;
}

void od_wake_task(struct od_task *task)
{
	task->interruptible = false;
	task->wait.ready = always;
	task->state = OD_BLOCKED;
	od_world->blocked++;
	od_stir();
}

void od_wake_process(const struct od_process *process)
{
	for_each_task(task)
		if (task->process == process && task->interruptible)
			od_wake_task(task);
}
