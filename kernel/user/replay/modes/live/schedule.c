// SPDX-License-Identifier: MIT
/*
 * Real time, and who runs in it.
 *
 * All of the host's descriptors are in one edge-triggered epoll set. An object's readiness is
 * asked for again only after an edge or a call, so an idle connection costs no system call.
 */
#include "kernel/user/replay/modes/live/schedule.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/modes/live/signals.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/sched/rotation.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/alarms.h"

#include <linux/eventpoll.h>

#define SLICE (4 * OD_MILLISECOND)
#define ALL_EVENTS (POLLIN | POLLRDNORM | POLLPRI | POLLOUT | POLLWRNORM | POLLRDHUP)
#define RATE_SHIFT 16
#define USUAL_RATE (5ul << RATE_SHIFT >> 1) /* counts in a nanosecond */

struct host {
	int poller, signals;
	bool signalled;
	__u64 clock_shift; /* from the host's CLOCK_MONOTONIC to the program's */
	__u64 counter_rate;
	__u64 slice_end;
};
OD_SHARED(struct host, host);

/* The program has calibrated its counter against the recorded machine's. */
static __u64 recorded_counter_rate(void)
{
	for (int insn = OD_INSN_RDTSC; insn <= OD_INSN_RDTSCP; insn++) {
		const struct od_plan_key *key = od_find_key(od_key_mix(OD_EVENT_INSN, insn));
		const struct od_event *first = key ? od_step_event(od_step_at(key->first)) : NULL;
		const struct od_event *last = key ? od_step_event(od_step_at(key->last)) : NULL;

		if (key && last->time > first->time + 10 * OD_MILLISECOND)
			return (__u64)(last->result - first->result) /
			       ((last->time - first->time) >> RATE_SHIFT);
	}
	return USUAL_RATE;
}

static void read_clock(void)
{
	__u64 now = od_max(od_read_clock(CLOCK_MONOTONIC) + host->clock_shift, od_world->now);

	od_world->counter +=
		(unsigned __int128)(now - od_world->now) * host->counter_rate >> RATE_SHIFT;
	od_world->now = now;
}

/* Every clock jumps by the same amount, as if the program had been stopped since the log ended. */
void od_live_start_clock(void)
{
	__s64 today = od_read_clock(CLOCK_REALTIME) - (od_facts->realtime - od_facts->monotonic);

	host->clock_shift = od_max(today, (__s64)od_world->now) - od_read_clock(CLOCK_MONOTONIC);
	host->counter_rate = recorded_counter_rate();
	read_clock();
}

static void watch(int fd, __u32 events, struct od_object *object)
{
	struct epoll_event event = { events, (__u64)object };
	long error = od_sys(epoll_ctl, host->poller, EPOLL_CTL_ADD, fd, &event);

	/* A file has no edges, and is always ready. */
	if (error && error != -EPERM)
		od_end(OD_END_FAILED, "the host's sockets cannot be watched (errno %ld)", -error);
}

void od_host_attach_signals(int fd)
{
	host->poller = od_sys(epoll_create1, 0);
	watch(host->signals = fd, POLLIN, NULL);
}

void od_host_attach(struct od_object *object, int fd)
{
	object->real = fd;
	object->hosted = object->stale = true;
	watch(fd, ALL_EVENTS | EPOLLET, object);
}

/* The explorer may not have closed its copy yet, and that would keep it in the set. */
void od_host_detach(struct od_object *object)
{
	od_sys(epoll_ctl, host->poller, EPOLL_CTL_DEL, object->real);
}

__u32 od_host_readiness(struct od_object *object)
{
	struct pollfd entry = { object->real, ALL_EVENTS, 0 };

	if (object->stale && od_sys(poll, &entry, 1, 0) >= 0) {
		object->host_events = (__u16)entry.revents;
		object->stale = false;
	}
	return object->host_events;
}

void od_host_poll(__u64 nanoseconds)
{
	struct timespec timeout = od_timespec(nanoseconds);
	struct epoll_event events[256];
	long count = od_sys(epoll_pwait2, host->poller, events, od_count(events),
			    nanoseconds == OD_NEVER ? NULL : &timeout);

	for (long i = 0; i < count; i++) {
		struct od_object *object = (struct od_object *)events[i].data;

		host->signalled |= !object;
		if (!object)
			continue;
		object->stale = true;
		od_touch(object, false);
	}
}

static bool has_events(struct od_task *task)
{
	return od_host_readiness(task->wait.object) & task->wait.values[0];
}

enum od_wake od_host_await(struct od_task *task, struct od_object *object, __u32 events,
			   __u64 deadline)
{
	return od_wait_for(task, (struct od_wait){ has_events, deadline, .outside = true,
						   .what = "the host", .object = object,
						   .values = { events | POLLERR | POLLHUP } });
}

struct od_task *od_live_choose(void)
{
	struct od_task *task;
	bool looked = od_world->now >= host->slice_end;

	if (looked)
		od_host_poll(0);
	for (;; looked = true) {
		__u64 deadline;

		read_clock();
		if (looked)
			host->slice_end = od_world->now + SLICE;
		if (host->signalled) {
			host->signalled = false;
			od_take_outside_signal(host->signals);
		}
		deadline = od_fire_timers(od_world->now);
		if (!od_world->tasks)
			od_end(OD_END_FINISHED, "%s", "");
		task = od_next_in_rotation(&deadline);
		if (task)
			return task;
		od_host_poll(deadline == OD_NEVER ? OD_NEVER : deadline - od_world->now);
	}
}

void od_live_arrive(struct od_task *task)
{
	read_clock();
	if (od_world->now >= host->slice_end)
		od_yield(task);
	task->entered = od_world->now;
}
