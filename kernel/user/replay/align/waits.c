// SPDX-License-Identifier: MIT
/*
 * A matched wait lasts until the order reaches its step. But a changed program may hand its task
 * work that went to another, or that did not exist. So it is an interruptible wait on the world:
 * news, which is whatever the recording does not have, ends it. The call is then added, and the
 * step is left for the next wait.
 *
 * This also makes a program finish the work that it has made for itself before it gets more
 * input, which its clients sent only once they had their answers.
 */
#include "kernel/user/replay/align/waits.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/syscalls/poll.h"
#include "kernel/user/replay/world/io/grace.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/futex.h"

/* Whether @step tells of all that @object is @ready for. A read is about its one object. */
static bool reports(const struct od_step *step, const struct od_object *object, __u32 ready)
{
	for (__u32 i = 0; step->family == OD_POLL && i < step->link_count; i++)
		if (od_step_links(step)[i].object == object->number)
			return !(ready & ~od_step_links(step)[i].value & (POLLIN | POLLOUT));
	return step->family != OD_POLL;
}

/* @ready is what the task would be told of @object. @added says that no recorded call asked. */
static bool is_news(const struct od_task *task, const struct od_step *step,
		    const struct od_object *object, __u32 ready, bool added)
{
	__u32 readable = object->ready_unrecorded ? ready & ~(POLLOUT | POLLWRNORM) : 0;

	if (readable && !od_is_inside(object) && od_has_input(object))
		return true;
	if (!ready || task->streak >= OD_BUSY)
		return false;
	if (readable && od_is_inside(object) &&
	    !(reports(step, object, readable) && od_ends_within(step, OD_SOON)))
		return true;
	return added && !reports(step, object, ready);
}

static bool set_has_news(const struct od_task *task, const struct od_step *step,
			 const struct od_object *set)
{
	for (const struct od_object *object = od_ready_unrecorded(); object;
	     object = object->next_ready_unrecorded) {
		const struct od_watch *watch = od_find_watch(set, object);

		if (watch && is_news(task, step, object, od_watch_readiness(watch), watch->added))
			return true;
	}
	return false;
}

static bool interests_have_news(const struct od_task *task, const struct od_step *step)
{
	bool wants_room = od_poll_wants_more_room(task, step);

	for (__u64 i = 0; i < task->wait.values[0]; i++) {
		struct od_object *object = task->interests[i].object;
		__u32 ready;

		if (!object->users)
			continue;
		if (object->kind == OD_OBJECT_EPOLL) {
			if (set_has_news(task, step, object))
				return true;
			continue;
		}
		ready = od_readiness(object) & task->interests[i].events;
		if (is_news(task, step, object, ready,
			    !object->number || (wants_room && ready & POLLOUT)))
			return true;
	}
	return false;
}

bool od_poll_has_news(struct od_task *task, const struct od_step *step)
{
	bool news;

	if (!od_is_call(task, OD_POLL))
		return false;
	od_gather_interests(task);
	news = interests_have_news(task, step);
	od_drop_interests(task);
	return news;
}

static bool is_read(const struct od_task *task)
{
	const struct od_object *object = task->objects[0];

	return (od_is_call(task, OD_READ) || od_is_call(task, OD_ACCEPT)) && object &&
	       object->kind != OD_OBJECT_FILE;
}

static bool is_futex_wait(const struct od_task *task)
{
	return od_is_call(task, OD_FUTEX) && od_is_futex_wait(task->call.args[1]);
}

static bool has_signal(struct od_task *task)
{
	return task->process->pending && od_find_pending(task, task->wait_mask, false) &&
	       !od_ends_within(od_next_step(task), OD_SOON);
}

static bool has_news(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);
	struct od_object *object = task->wait.object;

	if (has_signal(task))
		return true;
	if (od_is_call(task, OD_POLL))
		return interests_have_news(task, step);
	if (object)
		return is_news(task, step, object, od_readiness(object) & (POLLIN | POLLHUP),
			       false);
	return is_futex_wait(task) && od_join_futex(task);
}

/* Says in @task->wait what the current call waits for. Returns false if it is no wait. */
static bool begin_wait(struct od_task *task)
{
	task->wait = (struct od_wait){ 0 };
	if (od_is_call(task, OD_POLL))
		od_gather_interests(task);
	else if (is_read(task) && !od_is_nonblocking(task, task->objects[0]))
		task->wait.object = task->objects[0];
	else if (is_futex_wait(task))
		od_join_futex(task);
	else
		return od_is_call(task, OD_SLEEP) || od_is_call(task, OD_WAIT) ||
		       od_is_call(task, OD_SIGWAIT);
	return true;
}

/* Returns false if the task was woken first. */
static bool await_interruptibly(struct od_task *task)
{
	bool undisturbed;

	task->interruptible = true;
	od_await_step(task);
	undisturbed = task->interruptible;
	task->interruptible = false;
	return undisturbed;
}

bool od_await_match(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);
	bool polls = od_is_call(task, OD_POLL), early;

	if (!begin_wait(task)) {
		/* The recorded call waited, and this one does not. */
		if (is_read(task) && step->flags & OD_STEP_MAY_BLOCK &&
		    (!od_is_imminent(step) || od_has_unread_input()))
			return false;
		od_await_step(task);
		return !task->traded;
	}
	early = polls && has_news(task);
	while (!early && !await_interruptibly(task))
		early = task->traded || has_news(task);
	if (polls)
		od_drop_interests(task);
	return !early;
}
