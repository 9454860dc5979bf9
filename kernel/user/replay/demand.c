// SPDX-License-Identifier: MIT
/*
 * Which recorded input the program is waiting for, and whether it has earned it.
 *
 * The recording does not say why a peer sent something. It may have waited for the answer to what
 * it sent before, so an answer that is late holds later input back for a while.
 */
#include "kernel/user/replay/peers.h"
#include "kernel/user/replay/waiters.h"

/* Waiting in vain moves the program's clock, so it is given up if it seldom pays. */
struct grace {
	__u32 step;
	__u64 start;
	__u32 given, wasted;
};
OD_SHARED(struct grace, grace);

struct progress {
	__u32 input; /* all input from outside before this position is released */
};
OD_SHARED(struct progress, progress);

static void consider(__u32 *first, const struct od_object *object, __u32 events)
{
	if (events & POLLIN && object->users && !od_is_inside(object) && object->input &&
	    !od_has_input(object) && object->input < *first)
		*first = object->input;
}

static void consider_interest(__u32 *first, const struct od_interest *interest)
{
	for (const struct od_watch *watch = interest->object->set; watch;
	     watch = watch->next_of_set)
		consider(first, watch->object, watch->events);
	consider(first, interest->object, interest->events);
}

const struct od_step *od_wanted_input(void)
{
	__u32 first = od_plan->end_step;

	for_each_task(task) {
		if (!task->dozing && !(task->state == OD_BLOCKED && task->wait.outside))
			continue;
		if (task->wait.object)
			consider(&first, task->wait.object, POLLIN);
		for (__u64 i = 0; task->interests && i < task->wait.values[0]; i++)
			consider_interest(&first, &task->interests[i]);
	}
	return first < od_plan->end_step ? od_step_at(first) : NULL;
}

static bool is_request(const struct od_step *step)
{
	const struct od_plan_object *object =
		&od_section_of(struct od_plan_object, objects)[step->object];

	return step->flags & OD_STEP_INPUT && !object->peer &&
	       (object->kind == OD_OBJECT_SOCKET || step->object == OD_STDIN);
}

bool od_comes_after_input(const struct od_step *step)
{
	__u32 *at = &progress->input;

	*at = od_max(*at, od_world->head);
	while (*at < od_position(step) && (od_is_done(*at) || !is_request(od_step_at(*at))))
		*at += od_step_length(od_step_at(*at));
	return *at < od_position(step);
}

static bool is_owed(const struct od_step *step)
{
	__u32 number = step->family == OD_TRANSFER ? step->second : step->object;
	const struct od_object *object =
		step->flags & OD_STEP_OUTPUT ? od_live_object(number) : NULL;

	if (od_owes_closing(step))
		return true;
	return object && object->users && object->kind == OD_OBJECT_SOCKET &&
	       !od_is_inside(object) && od_output_of(object)->size == object->sent_unasked &&
	       object->sent_unasked <
		       od_section_of(struct od_plan_object, objects)[number].output_size;
}

__u64 od_grace_for(const struct od_step *step)
{
	if (!is_owed(step) || grace->wasted > 1 + grace->given / 16)
		return 0;
	if (grace->step != od_position(step)) {
		grace->step = od_position(step);
		grace->start = od_world->now;
		grace->given++;
	}
	return grace->start + OD_GRACE;
}

__u64 od_owed_since(const struct od_step *step)
{
	return grace->step == od_position(step) ? grace->start : od_world->now;
}

void od_end_grace(const struct od_step *step)
{
	if (grace->step == od_position(step) && is_owed(step) &&
	    od_world->now > grace->start + OD_SOON)
		grace->wasted++;
}
