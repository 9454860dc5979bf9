// SPDX-License-Identifier: MIT
#include "kernel/user/replay/align/work.h"
#include "kernel/user/replay/align/fit.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/spool.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/futex.h"

struct slips {
	__u64 latest; /* the time of the last one that was told */
	__u32 count;
};
OD_SHARED(struct slips, slips);

static bool is_work(const struct od_step *step)
{
	return od_step_event(step)->kind == OD_EVENT_SYSCALL ? !od_is_chore(step->family)
							     : od_is_logged(step);
}

const struct od_step *od_next_work(__u32 number)
{
	const struct od_step *step = od_step_at(od_world->cursors[number]);

	for (int i = 0; step && i < OD_NEAR; step = od_step_at(step->next), i++)
		if (is_work(step))
			return step;
	return NULL;
}

const struct od_step *od_find_work(struct od_task *task, const struct od_task *owner)
{
	const struct od_step *step = od_next_work(owner->number);
	const struct od_object *object = task->objects[0];

	if (!step || step->key != task->key || od_fit(task, step) != OD_FITS)
		return NULL;
	/* A later job on the same connection shows by its input, which is not the next. */
	return step->flags & OD_STEP_INPUT && object && object->socket &&
			       od_position(step) > object->input
		       ? NULL
		       : step;
}

static bool is_socket(__u32 object)
{
	return od_recorded_object(object)->kind == OD_OBJECT_SOCKET;
}

/* Whether it may be work that falls to whoever comes first, as filling a shared cache does. */
static bool is_errand(const struct od_step *step)
{
	for (__u32 i = 0; step->family == OD_POLL && i < step->link_count; i++)
		if (is_socket(od_step_links(step)[i].object))
			return false;
	switch (step->family) {
	case OD_READ:
		return !is_socket(step->object) && step->object != OD_STDIN;
	case OD_POLL:
		return step->link_count;
	}
	return step->family == OD_OPEN || step->family == OD_SEEK || step->family == OD_KILL;
}

/* A clock is read as often, whoever has run the errands. */
static const struct od_step *find_clock(const struct od_task *task)
{
	const struct od_step *step = od_next_step(task);
	bool is_past_work = false;

	for (int i = 0; step && i < OD_BUSY; step = od_step_at(step->next), i++) {
		if (step->key == task->key)
			return od_ends_within(step, OD_LAG) || !is_past_work ? step : NULL;
		if (is_work(step) && !is_errand(step))
			break;
		is_past_work |= is_work(step);
	}
	return NULL;
}

const struct od_step *od_find_chore(struct od_task *task)
{
	const struct od_step *step = task->loose ? NULL : od_next_step(task);

	if (step && od_is_call(task, OD_CLOCK))
		return find_clock(task);
	for (int i = 0; step && i < OD_NEAR && !is_work(step); step = od_step_at(step->next), i++) {
		if (step->key == task->key &&
		    (step->family == OD_FUTEX ? od_arg_of(step, 0) == task->call.args[0]
					      : od_fit(task, step) != OD_MISFIT))
			return step;
		if (step->family == OD_CLOCK)
			break;
	}
	return NULL;
}

void od_follow_work(struct od_task *task)
{
	if (task->step)
		task->loose = false;
	else if (od_is_call(task, OD_FUTEX) && od_is_futex_wait(task->call.args[1]))
		task->loose = true;
	else if (task->call.row)
		od_note_edit(task, task->call.row->family);
}

void od_note_edit(const struct od_task *task, int family)
{
	if (!od_is_parallel() || od_is_chore(family) || !task || !task->latest ||
	    slips->count >= OD_BUSY || od_world->settled < slips->latest + OD_MOMENT)
		return;
	slips->latest = od_world->settled;
	slips->count++;
	od_spool((struct od_spooled){ OD_SPOOL_SLIP, 0, task->latest, 0, 0 }, "");
}
