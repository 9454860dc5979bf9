// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/grace.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/peers.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

/* Waiting in vain moves the program's clock, so it is given up if it seldom pays. */
struct grace {
	__u32 step;
	__u64 start;
	__u32 given, wasted;
	__u32 debtor; /* the socket of the latest answer that was deleted before it was given */
	__u64 sent; /* its output then */
	__u32 released; /* all requests before this position are */
};
OD_SHARED(struct grace, grace);

/* The open socket to the outside on which @step sent, or NULL. */
static const struct od_object *socket_of(const struct od_step *step)
{
	__u32 number = step->family == OD_TRANSFER ? step->second : step->object;
	const struct od_object *object =
		step->flags & OD_STEP_OUTPUT ? od_live_object(number) : NULL;

	return object && object->users && object->kind == OD_OBJECT_SOCKET && !od_is_inside(object)
		       ? object
		       : NULL;
}

static bool is_owed(const struct od_step *step)
{
	const struct od_object *object = socket_of(step);

	if (od_owes_closing(step))
		return true;
	return object && od_output_of(object)->size == object->sent_unasked &&
	       object->sent_unasked < od_recorded_object(object->number)->output_size;
}

/* The program has begun the answer as recorded, and has not got to the end of @step. */
static bool is_unfinished(const struct od_object *object, const struct od_step *step)
{
	__u32 unpaid = object->socket ? object->socket->debt.unpaid : 0;

	return unpaid && unpaid <= od_position(step) &&
	       od_output_of(object)->agreed == od_output_of(object)->size;
}

bool od_is_awaited_answer(const struct od_step *step)
{
	return is_owed(step) && grace->wasted <= 1 + grace->given / OD_SELDOM;
}

__u64 od_grace_for(const struct od_step *step)
{
	if (!od_is_awaited_answer(step))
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
	const struct od_object *object = socket_of(step);

	if (object && (is_owed(step) || is_unfinished(object, step))) {
		grace->debtor = object->number;
		grace->sent = od_output_of(object)->size;
	}
	if (grace->step == od_position(step) && is_owed(step) &&
	    od_world->now > grace->start + OD_SOON)
		grace->wasted++;
}

bool od_is_in_arrears(void)
{
	const struct od_object *object = grace->debtor ? od_live_object(grace->debtor) : NULL;

	if (!object || !object->users || od_output_of(object)->size != grace->sent)
		grace->debtor = 0;
	return grace->debtor;
}

static bool is_request(const struct od_step *step)
{
	const struct od_plan_object *object = od_recorded_object(step->object);

	return step->flags & OD_STEP_INPUT && !object->peer &&
	       (object->kind == OD_OBJECT_SOCKET || step->object == OD_STDIN);
}

bool od_comes_after_request(const struct od_step *step)
{
	__u32 *at = &grace->released;

	*at = od_max(*at, od_world->head);
	while (*at < od_position(step) && (od_is_done(*at) || !is_request(od_step_at(*at))))
		*at += od_step_length(od_step_at(*at));
	return *at < od_position(step);
}

bool od_is_imminent(const struct od_step *step)
{
	return od_ends_within(step, OD_SOON) && !od_comes_after_request(step);
}
