// SPDX-License-Identifier: MIT
/*
 * poll, select and epoll_wait, under mutation.
 *
 * A matched wait reports the objects that the recorded one did, under the program's current
 * descriptors and data, and those that are ready but unrecorded. An added wait, or a matched one
 * that finds nothing left to report, asks the world.
 */
#include "kernel/user/replay/syscalls/poll.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/epoll.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/time/deadlines.h"

#include <linux/eventpoll.h>

#define ALWAYS (POLLERR | POLLHUP)

/* What each of select's three sets asks for. */
static const __u32 set_events[] = { POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI };

struct poll {
	struct od_task *task;
	const struct od_step *step; /* or NULL, to ask the world */
	__u32 stamp;
	const struct od_object *first; /* has the earliest of the inputs that wait, or NULL */
	long count;
	const struct od_object *source; /* of those reported, has the earliest input from outside */
	bool has_own_reason; /* something was reported that needs no such input */
	struct od_call recorded; /* of @step */
};

static __u64 timeout_of(const struct od_call *call)
{
	const __u64 *time = od_input(call, od_is_select(call) ? 4 : od_is_epoll(call) ? 3 : 2);
	int milliseconds = call->args[od_is_epoll(call) ? 3 : 2];

	if (call->number == __NR_poll || call->number == __NR_epoll_wait ||
	    call->number == __NR_epoll_pwait)
		return milliseconds < 0 ? OD_NEVER : milliseconds * OD_MILLISECOND;
	if (!time)
		return OD_NEVER;
	return od_min(time[0], 1ul << 32) * OD_SECOND +
	       time[1] * (call->number == __NR_select ? OD_MICROSECOND : 1);
}

static __u64 interest_count(const struct od_call *call)
{
	if (od_is_select(call))
		return od_min(call->args[0], 1ul << 20);
	return od_input(call, 0) ? call->args[1] : 0;
}

/* The entry @i of a poll, or descriptor @i of a select. Returns false if it asks for nothing. */
static bool interest_at(const struct od_task *task, __u64 i, struct od_interest *interest)
{
	const struct od_call *call = &task->call;
	const struct pollfd *entry = (struct pollfd *)od_input(call, 0) + i;

	if (!od_is_select(call)) {
		*interest = (struct od_interest){ od_object_at(task, entry->fd),
						  (__u16)entry->events | ALWAYS };
		return entry->fd >= 0;
	}
	*interest = (struct od_interest){ od_object_at(task, i), 0 };
	for (int set = 0; set < 3; set++) {
		const __u64 *bits = od_input(call, 1 + set);

		if (bits && bits[i / 64] >> i % 64 & 1)
			interest->events |= set_events[set];
	}
	return interest->events;
}

/* Inputs that wait are offered one at a time, which keeps their order across connections. */
static __u32 in_turn(const struct poll *poll, const struct od_object *object, __u32 events)
{
	bool waits = poll->first && object != poll->first && object->ready_unrecorded &&
		     object->input && !od_is_contained(object);

	return waits ? events & ~(POLLIN | POLLRDNORM | POLLRDHUP) : events;
}

/*
 * What the recording said of an object holds, unless the world now decides. Of the events that the
 * recorded call has not @asked for, it says nothing.
 */
static __u32 events_of(const struct poll *poll, struct od_object *object, __u32 asked)
{
	__u32 events = object->stamp == poll->stamp ? object->recorded_events : 0;

	if (!poll->step || od_is_unreachable(object) || od_world_decides(object) ||
	    object->kind == OD_OBJECT_FILE || object->kind == OD_OBJECT_DIRECTORY)
		return in_turn(poll, object, od_readiness(object));
	if (~asked && (od_is_contained(object) || (object->operations && !object->socket)))
		events |= od_readiness(object) & ~asked;
	if (object->ready_unrecorded || (od_first_watch(object) && object->diverged))
		events |= od_readiness(object) & ~OD_ROOM;
	return in_turn(poll, object, events);
}

/* The events that the recorded call asked for in the place of @interest, the current call's @i. */
static __u32 asked_before(const struct poll *poll, __u64 i, const struct od_interest *interest)
{
	const struct od_call *call = &poll->task->call, *recorded = &poll->recorded;
	const struct pollfd *entry = (struct pollfd *)od_input(recorded, 0) + i;
	__u32 asked = 0;

	if (!poll->step || interest->object->displaced)
		return 0;
	for (int set = 0; od_is_select(call) && set < 3; set++) {
		const __u8 *bits = od_input(recorded, 1 + set);

		if (bits && i < recorded->args[0] && i / 8 < recorded->inputs[1 + set].size &&
		    bits[i / 8] >> i % 8 & 1)
			asked |= set_events[set];
	}
	if (!od_is_select(call) && od_input(recorded, 0) &&
	    i < recorded->inputs[0].size / sizeof(*entry) &&
	    entry->fd == ((struct pollfd *)od_input(call, 0))[i].fd)
		asked = (__u16)entry->events | ALWAYS;
	return interest->events & ~asked ? asked : ~0u;
}

static __u32 events_at(const struct poll *poll, __u64 i, const struct od_interest *interest)
{
	od_sweep_set(interest->object);
	/* A call that may wait gets such input once it is released. */
	if (!poll->step && !timeout_of(&poll->task->call) &&
	    od_has_reported_input(interest->object))
		return events_of(poll, interest->object, 0) | OD_READABLE;
	return events_of(poll, interest->object, asked_before(poll, i, interest));
}

/* Counts the @events that the call reports for @object. Returns false if there are none. */
static bool count(struct poll *poll, const struct od_object *object, __u32 events)
{
	if (!events)
		return false;
	poll->count++;
	if (!object || events & POLLOUT || !object->input || od_is_inside(object))
		poll->has_own_reason = true;
	else if (!poll->source || object->input < poll->source->input)
		poll->source = object;
	return true;
}

static void *fresh_output(struct od_call *call, int slot)
{
	struct od_buffer *buffer = od_output(call, slot);
	void *copy;

	if (!buffer)
		return NULL;
	copy = memcpy(od_room(buffer->room), buffer->before, buffer->room);
	od_answer(call, slot, copy, buffer->room);
	return copy;
}

static void scan_poll(struct poll *poll)
{
	struct od_call *call = &poll->task->call;
	struct pollfd *entries = fresh_output(call, OD_SLOT_OTHER);
	struct od_interest interest;

	for (__u64 i = 0; i < interest_count(call); i++) {
		entries[i].revents = !interest_at(poll->task, i, &interest) ? 0
				     : interest.object
					     ? events_at(poll, i, &interest) & interest.events
					     : POLLNVAL;
		count(poll, interest.object, (__u16)entries[i].revents);
	}
}

static void scan_select(struct poll *poll)
{
	struct od_call *call = &poll->task->call;
	struct od_interest interest;

	for (int set = 0; set < 3; set++) {
		__u64 *bits = fresh_output(call, OD_SLOT_OTHER + set);

		for (__u64 fd = 0; bits && fd < interest_count(call); fd++) {
			if (!(bits[fd / 64] >> fd % 64 & 1))
				continue;
			interest_at(poll->task, fd, &interest);
			if (!interest.object ||
			    !count(poll, interest.object,
				   events_at(poll, fd, &interest) & set_events[set]))
				bits[fd / 64] &= ~(1ul << fd % 64);
		}
	}
}

static bool has_room(const struct poll *poll)
{
	return poll->count < (int)poll->task->call.args[2];
}

static void report(struct poll *poll, struct epoll_event *events, struct od_watch *watch,
		   __u32 ready)
{
	if (watch->stamp == poll->stamp || !has_room(poll) ||
	    !(ready = in_turn(poll, watch->object, ready) & watch->events))
		return;
	events[poll->count] = (struct epoll_event){ ready, watch->data };
	/* An edge of input reports the room to write too. */
	count(poll, watch->object, watch->events & EPOLLET && ready & POLLIN ? POLLIN : ready);
	watch->stamp = poll->stamp;
	watch->edge = poll->first && watch->object != poll->first &&
		      watch->object->ready_unrecorded && !od_is_contained(watch->object);
	/* It goes behind those that did not fit, or a busy one would starve them. */
	if (watch->events & EPOLLONESHOT)
		watch->events = 0;
	else if (!(watch->events & EPOLLET))
		od_queue_watch(watch);
}

/* What the recorded wait reported, in its order, and then what the change has made ready. */
static void report_recorded(struct poll *poll, struct epoll_event *events, struct od_object *set)
{
	for (__u32 i = 0; i < poll->step->link_count; i++) {
		const struct od_link *link = &od_step_links(poll->step)[i];
		struct od_object *object = od_live_object(link->object);
		struct od_watch *watch = od_find_watch(set, object);

		while (watch && watch->stamp == poll->stamp && od_next_watch(watch))
			watch = od_next_watch(watch);
		if (!watch)
			od_miss_readiness(link);
		else if (od_world_decides(object) && !(link->value & POLLOUT))
			report(poll, events, watch, od_watch_readiness(watch));
		else if (od_has_fresh_input(watch))
			report(poll, events, watch, events_of(poll, object, ~0u));
	}
}

static void report_unrecorded(struct poll *poll, struct epoll_event *events, struct od_object *set)
{
	for (struct od_object *object = od_ready_unrecorded(); object;
	     object = object->next_ready_unrecorded) {
		struct od_watch *watch = od_find_watch(set, object);
		bool is_free = watch && (watch->added || od_world_decides(object));

		if (watch)
			report(poll, events, watch,
			       od_watch_readiness(watch) & (is_free ? ~0 : ~OD_ROOM));
	}
}

/* What another task has just done to an object may have come too late for the recorded wait. */
static __u32 events_of_watch(const struct poll *poll, const struct od_watch *watch)
{
	struct od_object *object = watch->object;

	od_sweep_set(object);
	if (poll->step && !object->diverged && !watch->added && object->toucher &&
	    object->toucher != poll->task->tid)
		return events_of(poll, object, ~0u);
	return od_watch_readiness(watch);
}

static void report_in_order(struct poll *poll, struct epoll_event *events, struct od_object *set)
{
	for (struct od_watch *watch = od_first_active_watch(set), *next; watch && has_room(poll);
	     watch = next) {
		__u32 ready = watch->stamp == poll->stamp ? 0 : events_of_watch(poll, watch);

		next = watch->next_of_set;
		if (ready)
			report(poll, events, watch, ready);
		else if (watch->stamp != poll->stamp && !od_watch_readiness(watch))
			od_rest_watch(watch);
	}
}

static void scan_epoll(struct poll *poll)
{
	struct od_call *call = &poll->task->call;
	struct od_object *set = poll->task->objects[0];
	struct epoll_event *events = od_room(od_min(call->data.size, 1ul << 26));

	if (poll->step && !od_world_decides(set)) {
		report_recorded(poll, events, set);
		report_unrecorded(poll, events, set);
	} else {
		report_in_order(poll, events, set);
	}
	od_answer(call, OD_SLOT_DATA, events, poll->count * sizeof(*events));
}

static long scan(struct od_task *task, const struct od_step *step)
{
	struct poll poll = { task, step, ++od_world->names, .first = od_poll_backlog(task) };

	if (step)
		od_call_of(step, &poll.recorded);
	for (__u32 i = 0; step && i < step->link_count; i++) {
		struct od_object *object = od_live_object(od_step_links(step)[i].object);

		if (!object)
			continue;
		object->recorded_events =
			(object->stamp == poll.stamp ? object->recorded_events : 0) |
			od_step_links(step)[i].value;
		object->stamp = poll.stamp;
	}
	(od_is_epoll(&task->call)    ? scan_epoll
	 : od_is_select(&task->call) ? scan_select
				     : scan_poll)(&poll);
	if (poll.source && !poll.has_own_reason && timeout_of(&task->call))
		od_note_starving(poll.source);
	return poll.count;
}

static void consider(struct od_object **first, struct od_object *object, __u32 events)
{
	if (object && object->ready_unrecorded && events & POLLIN && !od_is_contained(object) &&
	    od_has_input(object) && (!*first || object->input < (*first)->input))
		*first = object;
}

struct od_object *od_poll_backlog(struct od_task *task)
{
	struct od_object *object = od_ready_unrecorded(), *first = NULL;
	struct od_interest interest;

	for (__u64 i = 0; object && !od_is_epoll(&task->call) && i < interest_count(&task->call);
	     i++)
		if (interest_at(task, i, &interest))
			consider(&first, interest.object, interest.events);
	for (; object && od_is_epoll(&task->call); object = object->next_ready_unrecorded) {
		const struct od_watch *watch = od_find_watch(task->objects[0], object);

		if (watch)
			consider(&first, object, od_watch_readiness(watch));
	}
	return first;
}

static bool is_any_ready(struct od_task *task)
{
	const struct od_interest *interest = task->interests;

	for (__u64 i = 0; i < task->wait.values[0]; i++, interest++)
		if (interest->object->users && od_readiness(interest->object) & interest->events)
			return true;
	return false;
}

/* Copies what the call waits for to the arena, where the scheduler can look at it. */
void od_gather_interests(struct od_task *task)
{
	const struct od_call *call = &task->call;
	__u64 *count = &task->wait.values[0], room = od_is_epoll(call) ? 1 : interest_count(call);

	task->wait = (struct od_wait){ is_any_ready, OD_NEVER, .what = "one of its descriptors" };
	task->interests = od_alloc(task->wait.values[1] = room * sizeof(*task->interests));
	for (__u64 i = 0; i < room; i++) {
		struct od_interest interest = { task->objects[0], POLLIN };

		if ((od_is_epoll(call) || interest_at(task, i, &interest)) && interest.object)
			(task->interests[(*count)++] = interest).object->pins++;
	}
}

void od_drop_interests(struct od_task *task)
{
	for (__u64 i = 0; i < task->wait.values[0]; i++)
		od_unpin_object(task->interests[i].object);
	od_free(task->interests, task->wait.values[1]);
	task->interests = NULL;
}

static bool hears_outside(const struct od_object *object)
{
	if (od_watches_only_inside(object))
		return false;
	od_for_each_watch(watch, object)
		if (hears_outside(watch->object))
			return true;
	return object->kind != OD_OBJECT_EPOLL && !od_is_inside(object) && !od_is_own(object);
}

static enum od_wake block(struct od_task *task, __u64 deadline)
{
	struct od_wait *wait = &task->wait;
	enum od_wake wake;

	od_gather_interests(task);
	wait->deadline = deadline;
	for (__u64 i = 0; i < wait->values[0]; i++) {
		const struct od_object *object = task->interests[i].object;

		wait->outside |= hears_outside(object);
		if (od_ready_at(object) > od_world->now)
			wait->deadline = od_min(wait->deadline, od_ready_at(object));
	}
	/* With nothing to watch, it is a sleep or a wait for a signal. */
	wait->outside |= !wait->values[0] && deadline == OD_NEVER;
	wake = od_wait_for(task, *wait);
	od_drop_interests(task);
	return wake;
}

bool od_poll_would_wait(struct od_task *task)
{
	bool ready;

	if (!timeout_of(&task->call) || (od_is_epoll(&task->call) && !task->objects[0]))
		return false;
	od_gather_interests(task);
	ready = is_any_ready(task);
	od_drop_interests(task);
	return !ready;
}

/* How many descriptors a poll or select asks for room to write. */
static __u64 count_writers(const struct od_call *call)
{
	const struct pollfd *entries = od_is_select(call) ? NULL : od_input(call, 0);
	const __u8 *bits = od_is_select(call) ? od_input(call, 2) : NULL;
	__u64 count = 0;

	for (__u64 i = 0; entries && i < call->inputs[0].size / sizeof(*entries); i++)
		count += entries[i].fd >= 0 && entries[i].events & POLLOUT;
	for (__u64 i = 0; bits && i < od_min(call->inputs[2].size * 8, interest_count(call)); i++)
		count += bits[i / 8] >> i % 8 & 1;
	return count;
}

bool od_poll_wants_more_room(const struct od_task *task, const struct od_step *step)
{
	__u64 writers = od_is_epoll(&task->call) ? 0 : count_writers(&task->call);
	struct od_call recorded;

	if (!writers)
		return false;
	od_call_of(step, &recorded);
	return !od_is_epoll(&recorded) && writers > count_writers(&recorded);
}

static __u64 recorded_timeout(const struct od_step *step)
{
	struct od_call call;

	od_call_of(step, &call);
	return timeout_of(&call);
}

/* Programs work their timeouts out from the clock, so a small difference is no change. */
static bool is_clearly_less(__u64 a, __u64 b)
{
	return a != OD_NEVER && a + a / OD_FEW + OD_SOON < b;
}

bool od_poll_ends_sooner(struct od_task *task, const struct od_step *step)
{
	__u64 timeout = timeout_of(&task->call), end = od_step_event(step)->time;

	if (!od_mutated())
		return false;
	/* A loop that will not wait has work left, unless it never waits. */
	if (!timeout)
		return task->idle_calls < OD_SELDOM && task->streak < OD_BUSY &&
		       is_clearly_less(0, recorded_timeout(step));
	return is_clearly_less(timeout, end - od_min(end, task->entered)) &&
	       is_clearly_less(timeout, recorded_timeout(step));
}

static bool selects_closed(const struct od_task *task)
{
	struct od_interest interest;

	for (__u64 i = 0; od_is_select(&task->call) && i < interest_count(&task->call); i++)
		if (interest_at(task, i, &interest) && !interest.object)
			return true;
	return false;
}

static long wait_for_real(struct od_task *task, __u64 timeout)
{
	__u64 deadline =
		timeout == OD_NEVER ? OD_NEVER : od_deadline(task, timeout, false, CLOCK_MONOTONIC);
	long count;

	while (!(count = scan(task, NULL)) && timeout && od_world->now < deadline)
		if (block(task, deadline) == OD_WAKE_SIGNAL)
			return -EINTR;
	if (!count && !timeout)
		od_idle(task);
	return count;
}

/* select and ppoll store the time that is left. */
static void give_time_left(struct od_task *task, __u64 timeout)
{
	struct od_call *call = &task->call;
	int slot = OD_SLOT_OTHER + (od_is_select(call) ? 3 : 1);
	const struct od_item *recorded = od_item_of(task->step, OD_ITEM_OUTPUT, slot);
	struct timespec *left;

	if (call->number == __NR_poll || od_is_epoll(call) || timeout == OD_NEVER)
		return;
	if (call->result && recorded && od_step_event(task->step)->number == call->number &&
	    recorded_timeout(task->step) == timeout)
		return od_answer(call, slot, od_item_data(recorded), recorded->size);
	left = od_room(sizeof(*left));
	*left = od_timespec(call->result ? timeout - od_min(timeout, od_world->now - task->entered)
					 : 0);
	left->tv_nsec /= call->number == __NR_select ? OD_MICROSECOND : 1;
	od_answer(call, slot, left, sizeof(*left));
}

static bool has_bad_arguments(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	const struct timespec *time = od_input(call, od_is_select(call)	 ? 4
						     : od_is_epoll(call) ? 3
									 : 2);

	if (time && (time->tv_sec < 0 || time->tv_nsec < 0 ||
		     (call->number != __NR_select && time->tv_nsec >= (long)OD_SECOND)))
		return true;
	if (od_is_epoll(call))
		return task->objects[0]->kind != OD_OBJECT_EPOLL || (int)call->args[2] <= 0;
	return od_is_select(call) && (int)call->args[0] < 0;
}

void od_replay_poll(struct od_task *task)
{
	const struct od_step *step = task->step;
	struct od_call *call = &task->call;
	__u64 timeout = timeout_of(call);

	call->result = od_is_epoll(call) && !task->objects[0] ? -EBADF
		       : has_bad_arguments(task)	      ? -EINVAL
							      : 0;
	if (call->result)
		return;
	call->result = selects_closed(task) ? -EBADF : step ? scan(task, step) : 0;
	if (step && !call->result && od_result_of(step) < 0 && od_result_of(step) != -EBADF &&
	    od_result_of(step) != -EINVAL)
		call->result = od_result_of(step);
	else if (!call->result &&
		 (!step || od_result_of(step) || is_clearly_less(recorded_timeout(step), timeout)))
		call->result = wait_for_real(task, timeout);
	if (call->result < 0)
		od_for_each_bit(slot, call->has_output) call->outputs[slot].stored = 0;
	give_time_left(task, timeout);
}
