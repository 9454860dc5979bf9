// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/epoll.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/list.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <linux/eventpoll.h>

/* How many sets may lie inside one another, beside the outermost. */
#define MAX_NESTS 4
#define EXCLUSIVE_EVENTS                                                                           \
	(EPOLLIN | EPOLLOUT | EPOLLERR | EPOLLHUP | EPOLLWAKEUP | EPOLLET | EPOLLEXCLUSIVE)

static __u32 readiness(struct od_object *set)
{
	od_for_each_active_watch(watch, set)
		if (od_watch_readiness(watch))
			return OD_READABLE;
	return 0;
}

void od_sweep_set(struct od_object *set)
{
	for (struct od_watch *watch = od_first_active_watch(set), *next; watch; watch = next) {
		next = watch->next_of_set;
		if (watch->edge)
			od_sweep_set(watch->object);
		if (od_watch_readiness(watch))
			return;
		od_rest_watch(watch);
	}
}

static bool is_contained(const struct od_object *set)
{
	if (od_watches_only_inside(set))
		return true;
	od_for_each_watch(watch, set)
		if (!od_is_contained(watch->object))
			return false;
	return true;
}

static __u64 deadline(const struct od_object *set)
{
	__u64 first = OD_NEVER;

	od_for_each_active_watch(watch, set)
		if (watch->events && od_ready_at(watch->object) > od_world->now)
			first = od_min(first, od_ready_at(watch->object));
	return first;
}

static void drop(struct od_watch *watch)
{
	struct od_watch **link = &watch->object->watches;

	while (*link != watch)
		link = &(*link)->next_of_object;
	*link = watch->next_of_object;
	od_unlist_watch(watch);
	((struct od_watches *)watch->set->state)->others -= !watch->inside;
	od_free(watch, sizeof(*watch));
}

void od_drop_watches(struct od_object *object)
{
	while (object->watches)
		drop(object->watches);
}

static void release(struct od_object *set)
{
	while (od_first_watch(set))
		drop(od_first_watch(set));
	od_free(set->state, sizeof(struct od_watches));
}

static void read_set(struct od_task *task, struct od_object *set)
{
	(void)set;
	task->call.result = -EINVAL;
}

static long write_set(struct od_task *task, struct od_object *set, const struct od_write *data)
{
	(void)task, (void)set, (void)data;
	return -EINVAL;
}

static long unread(const struct od_object *set)
{
	(void)set;
	return -EINVAL;
}

static const struct od_kind epoll_kind = {
	.read = read_set,
	.write = write_set,
	.readiness = readiness,
	.release = release,
	.deadline = deadline,
	.unread = unread,
	.is_contained = is_contained,
};

void od_begin_epoll(struct od_object *set)
{
	struct od_watches *watches = set->state = od_new(struct od_watches);

	watches->end = &watches->first;
	set->operations = &epoll_kind;
}

static struct od_watch *add(struct od_object *set, struct od_object *object, int fd)
{
	struct od_watch *watch = od_new(struct od_watch);
	struct od_watches *watches = set->state;

	*watch = (struct od_watch){ object->watches, .set = set, .object = object, .fd = fd };
	od_list_insert(watches->end, watch, next_of_set, link_of_set);
	watches->end = &watch->next_of_set;
	watches->active = watches->active ?: watch;
	watch->inside = od_is_inside(object);
	watches->others += !watch->inside;
	return object->watches = watch;
}

/* How many sets lie below @object. It is too many if @outer is among them. */
static int depth_below(const struct od_object *object, const struct od_object *outer)
{
	int depth = object == outer ? MAX_NESTS + 1 : 0;

	od_for_each_watch(watch, object)
		if (watch->object->operations == &epoll_kind)
			depth = od_max(depth, 1 + depth_below(watch->object, outer));
	return depth;
}

static int depth_above(const struct od_object *set)
{
	int depth = 0;

	for (const struct od_watch *watch = set->watches; watch; watch = watch->next_of_object)
		depth = od_max(depth, 1 + depth_above(watch->set));
	return depth;
}

static bool can_be_polled(const struct od_object *object)
{
	return object->kind != OD_OBJECT_FILE && object->kind != OD_OBJECT_DIRECTORY &&
	       !(object->flags & OD_OBJECT_DISCARDS && object->descriptor.rdev != OD_DEVICE_RANDOM);
}

static long refusal(const struct od_call *call, const struct od_object *set,
		    const struct od_object *object, const struct od_watch *watch)
{
	const struct epoll_event *event = od_input(call, 3);
	bool nests = object->operations == &epoll_kind;
	int change = call->args[1];

	if (!event && change != EPOLL_CTL_DEL)
		return -EFAULT;
	if (!can_be_polled(object))
		return -EPERM;
	if (set->operations != &epoll_kind || set == object)
		return -EINVAL;
	if (change != EPOLL_CTL_DEL && event->events & EPOLLEXCLUSIVE &&
	    (change == EPOLL_CTL_MOD || nests || event->events & ~EXCLUSIVE_EVENTS))
		return -EINVAL;
	if (change == EPOLL_CTL_ADD && nests &&
	    depth_below(object, set) + 1 + depth_above(set) > MAX_NESTS)
		return -ELOOP;
	if (!watch != (change == EPOLL_CTL_ADD))
		return watch ? -EEXIST : -ENOENT;
	return change == EPOLL_CTL_MOD && watch->exclusive ? -EINVAL : 0;
}

static long change_watch(struct od_task *task, struct od_object *set, struct od_object *object)
{
	const struct epoll_event *event = od_input(&task->call, 3);
	const struct epoll_event *recorded = od_bytes_of(task->step, OD_ITEM_INPUT, 3);
	struct od_watch *watch = object->watches;
	int fd = task->call.args[2];
	bool unrecorded;
	long error;

	while (watch && (watch->set != set || watch->fd != fd))
		watch = watch->next_of_object;
	error = refusal(&task->call, set, object, watch);
	if (!error && task->call.args[1] == EPOLL_CTL_DEL)
		drop(watch);
	if (error || task->call.args[1] == EPOLL_CTL_DEL)
		return error;
	watch = watch ?: add(set, object, fd);
	watch->turned = event->events & EPOLLET && !(recorded && recorded->events & EPOLLET);
	watch->exclusive = event->events & EPOLLEXCLUSIVE;
	watch->events = event->events | POLLERR | POLLHUP;
	watch->data = event->data;
	watch->added = !recorded || recorded->events != event->events || od_result_of(task->step);
	object->filled_at = 0;
	unrecorded = watch->added || od_has_input(object) || od_world_decides(object);
	if (od_world_decides(object))
		od_mark_diverged(set);
	od_sweep_set(object);
	if (!watch->edge && (!od_is_contained(object) || od_readiness(object) & watch->events)) {
		od_queue_watch(watch);
		od_touch_for(set, POLLIN, unrecorded && set->watches);
	} else if (!watch->edge) {
		od_queue_watch(watch);
		od_rest_watch(watch);
	}
	od_touch_for(object, 0, unrecorded);
	return 0;
}

/* The world knows these reasons for a refusal, which a change may have removed. */
static bool is_judged(long error)
{
	return !error || error == -EEXIST || error == -ENOENT || error == -ELOOP ||
	       error == -EINVAL;
}

void od_replay_watch(struct od_task *task)
{
	long recorded = task->step ? od_result_of(task->step) : 0;
	struct od_object *set = task->objects[0];

	if (!is_judged(recorded) || (recorded && set && !set->diverged && set->operations))
		task->call.result = recorded;
	else if (set && task->objects[1])
		task->call.result = change_watch(task, set, task->objects[1]);
	else
		task->call.result = -EBADF;
}
