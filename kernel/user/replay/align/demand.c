// SPDX-License-Identifier: MIT
#include "kernel/user/replay/align/demand.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"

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
