// SPDX-License-Identifier: MIT
/*
 * Timers that outlast the log.
 *
 * While the log lasts, it says when they fire, and their settings are only noted. A timerfd's then
 * move to its object, which the world already knows how to run.
 */
#include "kernel/user/replay/modes/live/timers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/user/replay/world/time/deadlines.h"

#define ALARM (-1) /* the id of the timer behind alarm and ITIMER_REAL */

struct timer {
	struct timer *next;
	struct od_process *process; /* NULL for a timerfd */
	struct od_object *object;
	int id;
	bool silent;
	__u32 tid;
	__u64 deadline, interval; /* @deadline is 0 while it is not armed */
	siginfo_t info;
};

struct timers {
	struct timer *first;
	int last_id;
};
OD_SHARED(struct timers, timers);

static bool is_gone(const struct timer *timer)
{
	return timer->object ? !timer->object->users : !timer->process || timer->process->ended;
}

static struct timer *find(struct od_process *process, struct od_object *object, int id, bool makes)
{
	struct timer **link = &timers->first, *timer;

	process = object ? NULL : process;
	while ((timer = *link)) {
		if (is_gone(timer)) {
			*link = timer->next;
			od_put_process(timer->process);
			od_free(timer, sizeof(*timer));
		} else if (timer->process == process && timer->object == object &&
			   timer->id == id) {
			return timer;
		} else {
			link = &timer->next;
		}
	}
	if (!makes)
		return NULL;
	timer = *link = od_new(struct timer);
	*timer = (struct timer){ .process = od_hold_process(process), .object = object, .id = id };
	timer->info.si_signo = SIGALRM;
	timer->info.si_code = SI_KERNEL;
	return timer;
}

static struct timer *named_by(struct od_task *task)
{
	const struct od_call *call = &task->call;

	switch (call->number) {
	case __NR_setitimer:
	case __NR_getitimer:
		return call->args[0] == ITIMER_REAL ? find(task->process, NULL, ALARM, true) : NULL;
	case __NR_alarm:
		return find(task->process, NULL, ALARM, true);
	case __NR_timer_settime:
	case __NR_timer_gettime:
	case __NR_timer_delete:
		return find(task->process, NULL, call->args[0], false);
	}
	return NULL;
}

static void create(struct od_task *task, int id)
{
	const struct sigevent *event = od_input(&task->call, 1);
	struct timer *timer = find(task->process, NULL, id, true);

	timers->last_id = od_max(timers->last_id, id);
	timer->info.si_code = SI_TIMER;
	timer->info.si_tid = timer->info.si_int = id;
	if (!event)
		return;
	timer->silent = event->sigev_notify == SIGEV_NONE || event->sigev_signo < 1 ||
			event->sigev_signo > OD_SIGNALS;
	timer->tid = event->sigev_notify == SIGEV_THREAD_ID ? event->sigev_notify_thread_id : 0;
	timer->info.si_signo = event->sigev_signo;
	timer->info.si_value = event->sigev_value;
}

static void set(struct od_task *task, struct timer *timer)
{
	const struct od_call *call = &task->call;
	bool is_old = call->number == __NR_setitimer || call->number == __NR_alarm;
	const __u64 alarm[] = { 0, 0, (__u32)call->args[0], 0 };
	const __u64 *times = od_input(call, is_old ? 1 : 2) ?: alarm;
	__u64 unit = is_old ? OD_MICROSECOND : 1, value = times[2] * OD_SECOND + times[3] * unit;

	timer->interval = times[0] * OD_SECOND + times[1] * unit;
	timer->deadline =
		od_deadline(task, value, !is_old && call->args[1] & TIMER_ABSTIME,
			    value > od_facts->realtime / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC)
			?: 1;
	if (!value)
		timer->deadline = 0;
}

/* Moves it past all that is due by now, and returns how many expiries that was. */
static __u64 catch_up(struct timer *timer)
{
	__u64 count;

	if (!timer->deadline || timer->deadline > od_world->now)
		return 0;
	count = 1 + (timer->interval ? (od_world->now - timer->deadline) / timer->interval : 0);
	timer->deadline = timer->interval ? timer->deadline + count * timer->interval : 0;
	return count;
}

void od_note_timer(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	struct od_call *call = &task->call;
	const struct od_buffer *id = od_output(call, OD_SLOT_OTHER);
	struct timer *timer;

	if (object && object->kind == OD_OBJECT_TIMER && call->row->family == OD_READ)
		catch_up(find(NULL, object, 0, true));
	if (call->row->family != OD_TIMER)
		return;
	timer = object ? find(NULL, object, 0, true) : named_by(task);
	if (call->number == __NR_timer_create && id)
		create(task, *(int *)id->copy);
	else if (timer && call->number != __NR_timer_delete)
		set(task, timer);
	else if (timer)
		od_put_process(timer->process), timer->process = NULL;
}

void od_revive_timers(void)
{
	for_each_process(process)
		process->alarm = 0;
	for (struct timer *timer = timers->first; timer; timer = timer->next) {
		if (timer->object) {
			timer->object->deadline = timer->deadline;
			timer->object->interval = timer->interval;
		} else {
			catch_up(timer);
		}
	}
}

static void give_setting(struct od_call *call, __u64 deadline, __u64 interval)
{
	__u64 unit = call->number == __NR_setitimer || call->number == __NR_getitimer
			     ? OD_MICROSECOND
			     : 1;
	__u64 left = deadline > od_world->now ? deadline - od_world->now : deadline ? interval : 0;
	__u64 *times = od_room(4 * sizeof(*times));

	times[0] = interval / OD_SECOND, times[1] = interval % OD_SECOND / unit;
	times[2] = left / OD_SECOND, times[3] = left % OD_SECOND / unit;
	od_answer(call, OD_SLOT_OTHER, times, 4 * sizeof(*times));
	call->result = call->number == __NR_alarm ? times[2] + !!times[3] : 0;
}

bool od_live_timer(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct timer *timer = named_by(task);

	if (call->number == __NR_timerfd_settime && task->objects[0])
		find(NULL, task->objects[0], 0, true);
	if (call->number == __NR_timerfd_gettime && task->objects[0]) {
		give_setting(call, task->objects[0]->deadline, task->objects[0]->interval);
		return true;
	}
	if (call->number == __NR_timer_create) {
		create(task, timers->last_id + 1);
		od_answer(call, OD_SLOT_OTHER, &timers->last_id, sizeof(timers->last_id));
		call->result = 0;
	} else if (timer) {
		give_setting(call, timer->deadline, timer->interval);
		od_note_timer(task);
	}
	return timer || call->number == __NR_timer_create;
}

static bool is_pending(const struct timer *timer)
{
	for (struct od_pending *pending = timer->process->pending; pending; pending = pending->next)
		if (pending->info.si_code == SI_TIMER && pending->info.si_tid == timer->id)
			return true;
	return false;
}

__u64 od_fire_timers(void)
{
	__u64 next = OD_NEVER, count;

	for (struct timer *timer = timers->first; timer; timer = timer->next) {
		if (is_gone(timer))
			continue;
		if (timer->object) {
			if (timer->object->deadline > od_world->now)
				next = od_min(next, timer->object->deadline);
			else if (timer->object->deadline)
				od_stir();
			continue;
		}
		count = catch_up(timer);
		if (count && timer->id != ALARM)
			timer->info.si_overrun = od_min(count - 1, (__u64)__INT_MAX__);
		if (count && !timer->silent && !is_pending(timer))
			od_post_signal(timer->process, timer->tid, &timer->info, false);
		next = od_min(next, timer->deadline ?: OD_NEVER);
	}
	return next;
}
