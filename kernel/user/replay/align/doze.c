// SPDX-License-Identifier: MIT
/*
 * Matched waits that end early.
 *
 * A matched wait would last as long as the recorded one. But a changed program may hand its task
 * work that went to another, or that did not exist. So the task only dozes: what the recording
 * does not have rouses it, the call is added, and the step is left for the next wait.
 *
 * This also makes a program finish the work that it has made for itself before it gets more
 * input, which its clients sent only once they had their answers.
 */
#include "kernel/user/replay/align/doze.h"
#include "kernel/user/replay/align/demand.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/syscalls/poll.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"

/* How long a task that was woken as recorded may have waited for a processor. */
#define LATE OD_SECOND

static bool ends_within(const struct od_step *step, __u64 time)
{
	return od_step_event(step)->time <= od_world->now + time;
}

static bool is_imminent(const struct od_step *step)
{
	return ends_within(step, OD_SOON) && !od_comes_after_input(step);
}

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
	    !(reports(step, object, readable) && ends_within(step, OD_SOON)))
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

static bool has_news(const struct od_task *task)
{
	const struct od_step *step = od_next_step(task);
	struct od_object *object = task->wait.object;
	__u32 word;

	if (od_is_call(task, OD_POLL))
		return interests_have_news(task, step);
	if (object)
		return is_news(task, step, object, od_readiness(object) & (POLLIN | POLLHUP),
			       false);
	return !od_peek(&word, task->call.args[0], sizeof(word)) &&
	       word != (__u32)task->call.args[2];
}

static bool is_futex_wait(const struct od_task *task)
{
	int operation = task->call.args[1] & FUTEX_CMD_MASK;

	return od_is_call(task, OD_FUTEX) &&
	       (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
}

static bool is_read(const struct od_task *task)
{
	const struct od_object *object = task->objects[0];

	return (od_is_call(task, OD_READ) || od_is_call(task, OD_ACCEPT)) && object &&
	       object->kind != OD_OBJECT_FILE;
}

/* Returns false if the task was roused. */
static bool sleep_lightly(struct od_task *task)
{
	bool undisturbed;

	task->dozing = true;
	od_await_step(task);
	undisturbed = task->dozing;
	task->dozing = false;
	return undisturbed;
}

bool od_doze(struct od_task *task)
{
	bool polls = od_is_call(task, OD_POLL), early;

	if (polls) {
		od_gather_interests(task);
	} else if (is_read(task) && !od_is_nonblocking(task, task->objects[0])) {
		task->wait = (struct od_wait){ .object = task->objects[0] };
	} else if (is_futex_wait(task)) {
		task->wait = (struct od_wait){ 0 };
	} else if (is_read(task) && od_next_step(task)->flags & OD_STEP_MAY_BLOCK &&
		   (!is_imminent(od_next_step(task)) || od_has_unread_input())) {
		return false; /* the recorded call waited, and this one does not */
	} else {
		od_await_step(task);
		return true;
	}
	early = polls && has_news(task);
	while (!early && !sleep_lightly(task))
		early = has_news(task);
	if (polls)
		od_drop_interests(task);
	return !early;
}

/* Across processes this is a guess, and a task that is roused in error dozes off again. */
static bool sleeps_on(const struct od_task *task, const struct od_task *waker)
{
	__u64 difference = task->call.args[0] ^ waker->call.args[0];

	if (!(task->dozing || task->state == OD_BLOCKED) || !is_futex_wait(task))
		return false;
	if (task->space == waker->space)
		return !difference;
	return !((task->call.args[1] | waker->call.args[1]) & FUTEX_PRIVATE_FLAG) &&
	       !(difference % OD_PAGE);
}

/* Whether the wake reaches @task with no help. */
static bool wakes_anyway(const struct od_task *task, const struct od_task *waker)
{
	const struct od_step *step = od_next_step(task);

	if (!task->dozing)
		return true;
	if (!waker->step)
		return is_imminent(step);
	return ends_within(step,
			   !od_result_of(step) || od_result_of(step) == -EAGAIN ? LATE : OD_SOON);
}

/* The dozer that the recording wakes first, of those that need help. */
static struct od_task *find_neglected(const struct od_task *waker)
{
	struct od_task *found = NULL;

	for_each_task(task)
		if (sleeps_on(task, waker) && !wakes_anyway(task, waker) &&
		    (!found || od_next_step(task) < od_next_step(found)))
			found = task;
	return found;
}

bool od_rouse_woken(void)
{
	for_each_task(task) {
		if (task->dozing && task->wait.overdue) {
			task->wait.overdue = false;
			od_wake_dozer(task);
			return true;
		}
	}
	return false;
}

void od_rouse_futex(const struct od_task *waker)
{
	int count = waker->call.args[2];
	struct od_task *neglected;

	if (!od_is_call(waker, OD_FUTEX) || is_futex_wait(waker))
		return;
	for_each_task(task) {
		if (!sleeps_on(task, waker) || !wakes_anyway(task, waker))
			continue;
		task->wait.overdue |= task->dozing;
		count--;
	}
	while (count-- > 0 && (neglected = find_neglected(waker)))
		od_wake_dozer(neglected);
}
