// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/grace.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/peers.h"
#include "kernel/user/replay/world/objects/objects.h"

/* Waiting in vain moves the program's clock, so it is given up if it seldom pays. */
struct grace {
	__u32 step;
	__u64 start;
	__u32 given, wasted;
};
OD_SHARED(struct grace, grace);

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
