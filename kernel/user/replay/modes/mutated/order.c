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
 *
 * In a parallel recording's order, only work counts (see align/work.h), and tasks that are between
 * two calls run ahead first: one of them is likely to have the lock or the job.
 *
 * A peer may have waited for its answer before it sent more. So while one is owed at the head, or
 * was deleted and is still not given, busy tasks go first, and no task takes input until they rest.
 */
#include "kernel/user/replay/modes/mutated/order.h"
#include "kernel/user/replay/align/work.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/grace.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/alarms.h"
#include "kernel/user/replay/world/process/order.h"

/* The tasks whose input is held back. Any task's next wait may end that. */
struct held {
	__u32 count;
};
OD_SHARED(struct held, held);

static void consider(__u32 *first, const struct od_object *object, __u32 events)
{
	if (events & POLLIN && object->users && !od_is_inside(object) && object->input &&
	    !od_has_input(object) && object->input < *first)
		*first = object->input;
}

/* An edge-triggered watch that has left input unread waits for the next to come. */
static void consider_next_edge(__u32 *first, const struct od_object *object)
{
	__u32 input = object->input;

	while (input && od_is_done(input))
		input = od_step_at(input)->next_input;
	if (input && input < *first)
		*first = input;
}

static void consider_interest(__u32 *first, const struct od_interest *interest)
{
	od_for_each_watch(watch, interest->object) {
		consider(first, watch->object, watch->events);
		if (watch->events & POLLIN && !od_has_fresh_input(watch))
			consider_next_edge(first, watch->object);
	}
	consider(first, interest->object, interest->events);
}

/* The earliest input from outside that is not released yet and that a task waits for, or NULL. */
static const struct od_step *wanted_input(void)
{
	__u32 first = od_plan->end_step;

	for_each_task(task) {
		if (!task->interruptible && !(task->state == OD_BLOCKED && task->wait.outside))
			continue;
		if (task->wait.object)
			consider(&first, task->wait.object, POLLIN);
		for (__u64 i = 0; task->interests && i < task->wait.values[0]; i++)
			consider_interest(&first, &task->interests[i]);
	}
	return first < od_plan->end_step ? od_step_at(first) : NULL;
}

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

	if (owner->wait.deadline == OD_NEVER || is_passive(head) || owner->idle_calls >= OD_FEW ||
	    owner->timeouts >= OD_LOST)
		return false;
	input = wanted_input();
	return !input || od_time_of(input) > owner->wait.deadline;
}

/* A wait or a read of the clock is not kept for long for a task that lags. */
static bool is_stale(const struct od_step *step)
{
	return od_time_of(step) + OD_SOON < od_world->now &&
	       (is_passive(step) || step->family == OD_FUTEX);
}

/* Until when the rest of the world goes on, before @head is deleted. */
static __u64 patience_for(const struct od_task *owner, const struct od_step *head)
{
	if (!owner->wait.outside)
		return is_stale(head) ? 0 : OD_NEVER;
	if (awaits_timeout(owner, head))
		return OD_NEVER;
	/* It may wait for another whose code was only given too late a place. */
	return od_max(od_grace_for(head), od_is_parallel() ? od_time_of(head) + OD_SOON : 0);
}

/* The input to release before @other runs ahead of the order, or NULL. @other may be NULL. */
static const struct od_step *find_overdue_input(const struct od_task *other)
{
	const struct od_step *input = wanted_input();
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

/* Whether it waits only for its turn, and not for input. */
static bool is_busy(const struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	if (task->state != OD_ORDERED)
		return false;
	if (task->interruptible)
		return task->wait.overdue;
	return !(step->flags & OD_STEP_INPUT) && od_ends_within(step, OD_GRACE);
}

static struct od_task *find_busy(void)
{
	struct od_task *found = NULL;

	for_each_task(task)
		if (is_busy(task) && (!found || od_next_step(task) < od_next_step(found)))
			found = task;
	return found;
}

/* Has a busy task go on ahead of the order. Returns NULL after making other progress. */
static struct od_task *hurry(struct od_task *task)
{
	if (!task->interruptible)
		return go_ahead(task, od_next_step(task));
	od_wake_task(task);
	return NULL;
}

/* One that is about to wake @owner; or else the earliest that can go on with no work. */
static struct od_task *find_ready_code(const struct od_task *owner)
{
	struct od_task *found = NULL;

	for_each_task(task) {
		const struct od_step *step = od_next_step(task);

		if (!is_busy(task) ||
		    (od_is_logged(step) && !task->interruptible && !od_is_chore(step->family)))
			continue;
		if (step->family == OD_FUTEX && !task->interruptible &&
		    od_is_call(owner, OD_FUTEX) && task->space == owner->space &&
		    task->call.args[0] == owner->call.args[0])
			return task;
		if (!found || step < od_next_step(found))
			found = task;
	}
	return found;
}

/* Whether one more timeout may pass for @owner. Its own may be years away, while others tick. */
static bool may_outwait(struct od_task *owner)
{
	return owner->wait.deadline == OD_NEVER ? od_allow_overtime()
						: owner->outwaited++ < OD_SPINNING;
}

/* The order has reached a step of @owner, which is blocked. Returns NULL after making progress. */
static struct od_task *give_way(struct od_task *owner, const struct od_step *head)
{
	__u64 patience = patience_for(owner, head);
	const struct od_step *input, *step;
	struct od_task *other;

	if (!patience || (od_is_parallel() && (!od_is_logged(head) || head->family == OD_FUTEX)))
		return drop_head(owner, od_time_of(head));
	if (od_is_parallel() && (other = find_ready_code(owner) ?: find_busy()))
		return hurry(other);
	other = od_grace_for(head) ? find_busy() : NULL;
	if (other)
		return hurry(other);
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
	if (owner->idle_calls >= OD_LOST || !may_outwait(owner))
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

static bool others_are_idle(struct od_task *waiter)
{
	if (!od_is_in_arrears())
		return true;
	for_each_task(task)
		if (task != waiter &&
		    (is_busy(task) || (task->state == OD_BLOCKED && task->streak < OD_BUSY &&
				       task->wait.ready != others_are_idle && od_can_go_on(task))))
			return false;
	return true;
}

void od_hold_input_back(struct od_task *task)
{
	const struct od_object *object = task->objects[0];
	bool reads = (od_is_call(task, OD_READ) || od_is_call(task, OD_ACCEPT)) && object &&
		     object->socket && !od_is_inside(object);

	if (!od_is_in_arrears() || !(reads || od_is_call(task, OD_POLL)))
		return;
	held->count++;
	od_wait_for(task, (struct od_wait){ others_are_idle, OD_NEVER, .deaf = true,
					    .what = "the others to finish their work" });
	held->count--;
}

struct od_task *od_choose_task(void)
{
	struct od_task *busy;

	if (held->count)
		od_stir();
	busy = od_is_in_arrears() && !od_find_freed() ? find_busy() : NULL;
	return busy ? hurry(busy) : od_follow_order();
}
