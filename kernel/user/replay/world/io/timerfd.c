// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/timerfd.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/observers.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/time/timers.h"

struct timerfd {
	struct od_timer *timer;
	__u32 input; /* the first recorded read after its latest logged setting */
};

static struct od_timer *timer_of(const struct od_object *object)
{
	return ((struct timerfd *)object->state)->timer;
}

static __u64 next_expiry(const struct od_object *object)
{
	const struct od_timer *timer = timer_of(object);

	return od_is_running(timer) && !timer->expiries ? timer->deadline : OD_NEVER;
}

static bool has_expired(const struct od_object *object)
{
	return timer_of(object)->expiries || next_expiry(object) <= od_world->now;
}

static bool is_run(const struct od_object *object)
{
	return !timer_of(object)->logged;
}

/* Whether a logged one has expired, though the log has not come to a read of that. */
static bool is_overdue(const struct od_timer *timer)
{
	return timer->logged && timer->deadline && timer->deadline <= od_world->now;
}

static void read_expiries(struct od_task *task, struct od_object *object)
{
	struct od_timer *timer = timer_of(object);
	struct od_call *call = &task->call;
	__u64 *count = od_room(sizeof(*count));

	if (call->data.size < sizeof(*count)) {
		call->result = -EINVAL;
		return;
	}
	/* A recorded read that had no room for the count says nothing of it. */
	if ((!task->step || od_result_of(task->step) == -EINVAL) && is_overdue(timer) &&
	    !od_has_input(object)) {
		od_arm_timer(timer, timer->deadline, timer->interval, false);
		od_restart_timerfd(object, NULL);
	}
	if (od_await_own_input(task, object)) {
		*count = timer->expiries + od_catch_up(timer, od_world->now);
		od_arm_timer(timer, timer->deadline, timer->interval, false);
		od_answer(call, OD_SLOT_DATA, count, sizeof(*count));
		call->result = sizeof(*count);
		od_touch(object, true);
	} else if (call->result == sizeof(*count)) {
		memcpy(count, call->data.staged, sizeof(*count));
		od_catch_up(timer, timer->deadline + (*count - 1) * timer->interval);
	}
}

static __u32 readiness(struct od_object *object)
{
	return od_has_input(object) || is_overdue(timer_of(object)) ? POLLIN : 0;
}

static void release(struct od_object *object)
{
	od_free_timer(timer_of(object));
	od_free(object->state, sizeof(struct timerfd));
	object->operations = object->state = NULL;
}

static const struct od_kind timerfd_kind = {
	.read = read_expiries,
	.write = od_write_observer,
	.readiness = readiness,
	.release = release,
	.has_input = has_expired,
	.deadline = next_expiry,
	.is_own = is_run,
};

void od_begin_timerfd(struct od_object *object, int clock)
{
	struct timerfd *timerfd = object->state = od_new(struct timerfd);

	object->operations = &timerfd_kind;
	*timerfd = (struct timerfd){ od_new_timer(NULL, OD_TIMERFD, clock), object->input };
	timerfd->timer->object = object;
	timerfd->timer->logged = od_is_planned(object);
}

struct od_timer *od_timer_of(const struct od_object *object)
{
	return object && object->operations == &timerfd_kind ? timer_of(object) : NULL;
}

void od_restart_timerfd(struct od_object *object, const struct od_step *step)
{
	struct timerfd *timerfd = object->state;

	while (step && timerfd->input && timerfd->input < od_position(step))
		timerfd->input = od_step_at(timerfd->input)->next_input;
	object->input = step ? timerfd->input : 0;
	object->consumed = 0;
	od_skip_refusals(object);
	if (!step)
		od_touch(object, true);
}
