// SPDX-License-Identifier: MIT
/*
 * Bends the recorded order where a change needs that.
 *
 * The recorded order rules while it can. An added call keeps the turn, so prints reorder nothing.
 * A task that blocks in an added call is run again as soon as it can go on. If the order reaches
 * it first, something must give:
 *
 *  - If it waits for the outside, its own steps are deleted, which releases their input.
 *    But if the recorded task did more than wait, this one may do so after its timeout. That
 *    comes first, unless it would overtake input. An answer that is owed gets a grace period.
 *  - Otherwise others run ahead of the order, earliest first, and get their input on time.
 */
#include "kernel/user/replay/modes/mutated/order.h"
#include "kernel/user/replay/align/demand.h"
#include "kernel/user/replay/align/doze.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/grace.h"
#include "kernel/user/replay/world/process/alarms.h"
#include "kernel/user/replay/world/process/order.h"

#define PATIENT_TIMEOUTS 3
/* How long a wait or a read of the clock is kept for a task that lags. */
#define STALE (100 * OD_MILLISECOND)

static struct od_task *find_earliest_ordered(void)
{
	struct od_task *found = NULL;

	/* It may hold a lock that the recorded task did not, and then it alone need run ahead. */
	for_each_task(task)
		if (task->state == OD_ORDERED && task->detoured)
			return task;
	for_each_task(task)
		if (task->state == OD_ORDERED &&
		    (!found || od_next_step(task) < od_next_step(found)))
			found = task;
	return found;
}

/* Whether the recorded task, too, only waited or took input at @step. */
static bool is_passive(const struct od_step *step)
{
	return od_is_weightless(step) || step->flags & OD_STEP_INPUT || step->family == OD_POLL ||
	       step->family == OD_SLEEP || step->family == OD_CLOCK;
}

/* Whether the timeout of @owner, which waits for the outside, comes before the loss of @head. */
static bool awaits_timeout(const struct od_task *owner, const struct od_step *head)
{
	const struct od_step *input;

	if (owner->wait.deadline == OD_NEVER || is_passive(head) ||
	    owner->idle_calls > PATIENT_TIMEOUTS)
		return false;
	input = od_wanted_input();
	return !input || od_time_of(input) > owner->wait.deadline;
}

static bool is_stale(const struct od_step *step)
{
	return od_time_of(step) + STALE < od_world->now &&
	       (is_passive(step) || step->family == OD_FUTEX);
}

/* Until when the rest of the world goes on, before @head is deleted. */
static __u64 patience_for(const struct od_task *owner, const struct od_step *head)
{
	if (!owner->wait.outside)
		return is_stale(head) ? 0 : OD_NEVER;
	return awaits_timeout(owner, head) ? OD_NEVER : od_grace_for(head);
}

/* The input to release before @other runs ahead of the order, or NULL. @other may be NULL. */
static const struct od_step *find_overdue_input(const struct od_task *other)
{
	const struct od_step *input = od_wanted_input();
	const struct od_task *reader = input ? od_world->by_number[input->task] : NULL;

	if (!input || (other && od_next_step(other) < input) ||
	    (reader && reader->state == OD_ORDERED))
		return NULL;
	return input;
}

static struct od_task *drop_head(struct od_task *owner, __u64 limit)
{
	struct od_task *woken;

	if (od_expire(limit, &woken))
		return woken;
	owner->wait.overdue = !owner->wait.outside;
	od_delete_step(owner->number);
	return NULL;
}

/* Brings the time up to @step, and then runs @task, or deletes the step if that is NULL. */
static struct od_task *go_ahead(struct od_task *task, const struct od_step *step)
{
	struct od_task *woken;

	if (od_expire(od_time_of(step), &woken))
		return woken;
	od_world->now = od_max(od_world->now, od_time_of(step));
	if (!task)
		od_delete_step(step->task);
	return task;
}

/* The order has reached a step of @owner, which is blocked. Returns NULL after making progress. */
static struct od_task *give_way(struct od_task *owner, const struct od_step *head)
{
	__u64 patience = patience_for(owner, head);
	const struct od_step *input, *step;
	struct od_task *other;

	if (!patience)
		return drop_head(owner, od_time_of(head));
	if (od_grace_for(head) && od_rouse_woken())
		return NULL;
	other = find_earliest_ordered();
	input = find_overdue_input(other);
	if (input) {
		step = od_step_at(od_world->cursors[input->task]);
		if (!od_grace_for(step))
			return go_ahead(NULL, step);
		/* Only one answer is awaited at a time, and that is the earliest. */
		if (step != head)
			return drop_head(owner, od_time_of(head));
		patience = od_grace_for(head);
	}
	if (other && od_time_of(od_next_step(other)) <= patience)
		return go_ahead(other, od_next_step(other));
	if (owner->idle_calls >= OD_MAX_IDLE_CALLS ||
	    (owner->wait.deadline == OD_NEVER && !od_allow_overtime()))
		patience = 0;
	return drop_head(owner, patience);
}

struct od_task *od_bend_order(struct od_task *owner, const struct od_step *head)
{
	if (owner && owner->state == OD_BLOCKED)
		return give_way(owner, head);
	od_delete_step(head->task);
	return NULL;
}
