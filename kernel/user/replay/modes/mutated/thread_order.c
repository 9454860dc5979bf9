// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/mutated/thread_order.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/cursor.h"

/* Of all the address spaces that map what another can change. */
struct entangled {
	struct od_runner runner;
};
OD_SHARED(struct entangled, entangled);

/* A recording of one task has no order to lose. The table of tasks starts at 1. */
static void note_change(void)
{
	od_control->reordered |= od_plan->tasks.count > 2;
}

static bool shares_memory(const struct od_task *task)
{
	return task && task->state != OD_ENDED &&
	       (task->process->tasks > 1 || task->space->entangled);
}

/* Whether it decided which of several tasks ran on some memory. */
static bool orders_threads(const struct od_step *step)
{
	const struct od_plan_task *recorded = od_recorded_task(step->task);
	int kind = od_step_event(step)->kind;

	if (od_is_event(step, OD_EVENT_OWN, OD_OWN_SHARED) || od_is_access(step))
		return true;
	return (kind == OD_EVENT_OWN || kind == OD_EVENT_SIGNAL) &&
	       (recorded->tid != recorded->pid || shares_memory(od_world->by_number[step->task]));
}

void od_check_step_order(const struct od_step *step, bool matched)
{
	/* These only go with the step that follows. */
	if (od_is_event(step, OD_EVENT_OWN, OD_OWN_PAGES) ||
	    (matched && od_is_event(step, OD_EVENT_OWN, OD_OWN_CALL)))
		return;
	if (matched ? od_world->head && od_world->head < od_position(step) : orders_threads(step))
		note_change();
}

void od_doubt_stop(const struct od_task *task)
{
	if (shares_memory(task))
		note_change();
}

static bool is_write(const struct od_step *step)
{
	return od_step_event(step)->kind == OD_EVENT_SYSCALL && step->family == OD_WRITE;
}

/* A write with other contents may be a buffer's flush, which added output has moved. */
static bool is_at_recorded_event(const struct od_task *task)
{
	return task->step && !(is_write(task->step) && task->replaced);
}

/* Whether @other shares memory with @task, and has left its code where the recorded one did not. */
static bool is_held_up(const struct od_task *other, const struct od_task *task)
{
	/* The call in which a task was killed is not in the log. */
	if (!other || !od_next_step(other))
		return false;
	return (other->space == task->space || other->space->entangled) &&
	       !is_at_recorded_event(other);
}

static __u64 bits_of(__u32 key)
{
	return 1ul << key % 64 | 1ul << key / 64 % 64;
}

/*
 * Of two like calls in a row, either may be the added one, such as a logger's read of the clock.
 * If others ran during the one that was matched, they may have run at the wrong one.
 */
static bool is_ambiguous(struct od_task *task, bool switched)
{
	struct od_turns *turns = &task->turns;
	const struct od_step *step = task->step;
	__u64 added = turns->added;

	if (!step) {
		turns->added |= bits_of(task->key);
		return turns->switched == task->key;
	}
	*turns = (struct od_turns){ 0 };
	/* A write is told by its contents. */
	if (!switched || is_write(step))
		return false;
	turns->switched = step->key;
	return (added & bits_of(step->key)) == bits_of(step->key) && step->key == task->key;
}

void od_check_turn(struct od_task *task)
{
	struct od_runner *last = task->space->entangled ? &entangled->runner : &task->space->runner;
	bool switched = last->tid && last->tid != task->tid;

	/* The child of a vfork only borrows its parent's turn. */
	if (task->vfork_parent)
		return;
	if (is_ambiguous(task, switched) ||
	    (switched &&
	     (!is_at_recorded_event(task) || is_held_up(od_world->by_number[last->number], task))))
		note_change();
	*last = task->space->runner = (struct od_runner){ task->tid, task->number };
}
