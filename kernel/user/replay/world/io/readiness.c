// SPDX-License-Identifier: MIT
/*
 * Which objects are ready, and who watches them.
 *
 * A matched wait reports what the recorded one did. It must also report what the changes have
 * made ready, such as input that was left unread. Those objects are listed as ready but unrecorded,
 * so that such a wait costs nothing for all the others.
 */
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/list.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <linux/eventpoll.h>

struct ready_unrecorded {
	struct od_object *first;
};
OD_SHARED(struct ready_unrecorded, ready_unrecorded);

static struct od_watches *watches_of(const struct od_object *set)
{
	return set->kind == OD_OBJECT_EPOLL ? set->state : NULL;
}

struct od_watch *od_first_watch(const struct od_object *set)
{
	return watches_of(set) ? watches_of(set)->first : NULL;
}

struct od_watch *od_first_active_watch(const struct od_object *set)
{
	return watches_of(set) ? watches_of(set)->active : NULL;
}

bool od_watches_only_inside(const struct od_object *set)
{
	return watches_of(set) && !watches_of(set)->others;
}

__u32 od_readiness(struct od_object *object)
{
	return od_kind_of(object)->readiness(object);
}

bool od_has_turned_watch(const struct od_object *object)
{
	const struct od_watch *watch = object->watches;

	while (watch && !watch->turned)
		watch = watch->next_of_object;
	return watch;
}

/* A change to edges is safe only where the recording shows that the input had run dry. */
static bool is_announced_anew(const struct od_object *object, const struct od_step *step)
{
	__u32 last = od_max(object->filled_at, object->reported);

	return !od_has_turned_watch(object) || !object->filled_at || od_world->last_poll > last ||
	       od_time_of(step) > od_time_of(od_step_at(last)) + OD_LAG;
}

void od_note_announcements(const struct od_step *step)
{
	for (__u32 i = 0; i < step->link_count; i++) {
		struct od_object *object = od_live_object(od_step_links(step)[i].object);

		if (!object || !(od_step_links(step)[i].value & POLLIN))
			continue;
		if (is_announced_anew(object, step))
			object->announced = od_position(step);
		object->reported = od_position(step);
	}
	od_world->last_poll = od_position(step);
}

bool od_has_fresh_input(const struct od_watch *watch)
{
	const struct od_object *object = watch->object;
	const struct od_step *next = od_step_at(object->input);

	return !(watch->events & EPOLLET) || object->filled_at <= object->announced || !next ||
	       od_result_of(next) <= 0 || od_world->live;
}

__u32 od_watch_readiness(const struct od_watch *watch)
{
	/* Nothing marks the edge when a timer runs out. */
	if (!watch->events ||
	    (watch->events & EPOLLET && !watch->edge && od_ready_at(watch->object) == OD_NEVER) ||
	    !od_has_fresh_input(watch))
		return 0;
	return od_readiness(watch->object) & watch->events;
}

void od_unlist_watch(struct od_watch *watch)
{
	struct od_watches *watches = watches_of(watch->set);

	od_list_remove(watch, next_of_set, link_of_set);
	if (watches->active == watch)
		watches->active = watch->next_of_set;
	if (!watch->next_of_set)
		watches->end = watch->link_of_set;
}

void od_queue_watch(struct od_watch *watch)
{
	struct od_watches *watches = watches_of(watch->set);

	od_unlist_watch(watch);
	od_list_insert(watches->end, watch, next_of_set, link_of_set);
	watches->end = &watch->next_of_set;
	watches->active = watches->active ?: watch;
	watch->edge = true;
}

/* Recorded input and room to write can come with no touch, so their watches stay active. */
void od_rest_watch(struct od_watch *watch)
{
	struct od_watches *watches = watches_of(watch->set);

	watch->edge &= !od_is_contained(watch->object);
	if (!od_is_inside(watch->object) || (watch->events & OD_ROOM && !(watch->events & EPOLLET)))
		return;
	od_unlist_watch(watch);
	od_list_insert(&watches->first, watch, next_of_set, link_of_set);
	if (!watch->next_of_set)
		watches->end = &watch->next_of_set;
}

static void unlist(struct od_object **link)
{
	struct od_object *object = *link;

	*link = object->next_ready_unrecorded;
	object->ready_unrecorded = false;
	od_unpin_object(object);
}

void od_touch(struct od_object *object, bool unrecorded)
{
	od_touch_for(object, OD_ALL_EVENTS, unrecorded);
}

void od_touch_for(struct od_object *object, __u32 events, bool unrecorded)
{
	od_stir();
	if (events && od_world->running)
		object->toucher = od_world->running->tid;
	for (struct od_watch *watch = object->watches; watch; watch = watch->next_of_object) {
		if (!(watch->events & events))
			continue;
		if (!watch->edge)
			od_queue_watch(watch);
		if (watch->set->watches)
			od_touch_for(watch->set, POLLIN, unrecorded);
	}
	if (!unrecorded || object->kind == OD_OBJECT_DIRECTORY || od_world->live)
		return;
	od_wake_waiters(object);
	if (object->ready_unrecorded)
		return;
	object->ready_unrecorded = true;
	object->pins++;
	while (ready_unrecorded->first && !ready_unrecorded->first->users)
		unlist(&ready_unrecorded->first);
	object->next_ready_unrecorded = ready_unrecorded->first;
	ready_unrecorded->first = object;
}

/* Input announces itself when it is released, but nothing else tells of room to write. */
void od_miss_readiness(const struct od_link *link)
{
	struct od_object *object = link->value & POLLOUT ? od_live_object(link->object) : NULL;

	if (!object || !object->watches)
		return;
	for (struct od_watch *watch = object->watches; watch; watch = watch->next_of_object)
		watch->added = true;
	od_touch_for(object, od_is_contained(object) ? 0 : OD_ALL_EVENTS, true);
}

static bool is_still_ready_unrecorded(struct od_object *object)
{
	if (!object->users)
		return false;
	if (od_ready_at(object) != OD_NEVER ||
	    (od_world_decides(object) || od_is_inside(object) || od_first_watch(object)
		     ? od_readiness(object) & ~OD_ROOM
		     : od_has_input(object)))
		return true;
	for (struct od_watch *watch = object->watches; watch; watch = watch->next_of_object)
		if ((watch->added || od_world_decides(object)) && od_watch_readiness(watch))
			return true;
	return false;
}

struct od_object *od_ready_unrecorded(void)
{
	for (struct od_object **link = &ready_unrecorded->first; *link;) {
		if (is_still_ready_unrecorded(*link))
			link = &(*link)->next_ready_unrecorded;
		else
			unlist(link);
	}
	return ready_unrecorded->first;
}

struct od_watch *od_next_watch(const struct od_watch *watch)
{
	struct od_watch *next = watch->next_of_object;

	while (next && next->set != watch->set)
		next = next->next_of_object;
	return next;
}

struct od_watch *od_find_watch(const struct od_object *set, const struct od_object *object)
{
	struct od_watch *watch = object ? object->watches : NULL;

	while (watch && watch->set != set)
		watch = watch->next_of_object;
	return watch;
}

static bool cares_for(const struct od_task *task, const struct od_object *object)
{
	if (!od_is_call(task, OD_POLL))
		return task->wait.object == object;
	for (__u64 i = 0; i < task->wait.values[0]; i++)
		if (task->interests[i].object == object ||
		    od_find_watch(task->interests[i].object, object))
			return true;
	return false;
}

void od_wake_waiters(const struct od_object *object)
{
	for_each_task(task)
		if (task->interruptible && cares_for(task, object))
			od_wake_task(task);
}
