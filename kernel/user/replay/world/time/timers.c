// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/time/timers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/list.h"

struct armed {
	struct od_timer *first;
};
OD_SHARED(struct armed, armed);

static const int itimer_signals[] = {
	[ITIMER_REAL] = SIGALRM, [ITIMER_VIRTUAL] = SIGVTALRM, [ITIMER_PROF] = SIGPROF
};

struct od_timer *od_new_timer(struct od_process *process, int id, int clock)
{
	struct od_timer *timer = od_new(struct od_timer);

	*timer = (struct od_timer){
		.process = process, .id = id, .recorded_id = id, .clock = clock, .logged = true
	};
	timer->counts_usage =
		clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
	timer->info.si_code = id >= 0 ? SI_TIMER : SI_KERNEL;
	timer->info.si_signo = id >= 0		      ? SIGALRM
			       : id <= OD_LIMIT_TIMER ? SIGXCPU
						      : itimer_signals[OD_ITIMER(id)];
	if (id >= 0)
		timer->info.si_tid = timer->info.si_int = id;
	if (process) {
		timer->next = process->timers.first;
		process->timers.first = timer;
	}
	return timer;
}

static void move(struct od_timer *timer, __u64 deadline)
{
	timer->deadline = deadline;
	if (timer->counts_usage) {
		timer->process->timers.count_usage |= od_is_running(timer);
		return;
	}
	if (od_is_running(timer))
		od_world->next_deadline = od_min(od_world->next_deadline, deadline);
	if (deadline && !timer->link_armed) {
		od_list_insert(&armed->first, timer, next_armed, link_armed);
	} else if (!deadline && timer->link_armed) {
		od_list_remove(timer, next_armed, link_armed);
		timer->link_armed = NULL;
	}
}

void od_free_timer(struct od_timer *timer)
{
	struct od_timer **link = timer->process ? &timer->process->timers.first : NULL;

	od_arm_timer(timer, 0, 0, false);
	while (link && *link != timer)
		link = &(*link)->next;
	if (link)
		*link = timer->next;
	od_free(timer, sizeof(*timer));
}

void od_drop_timers(struct od_process *process, bool all)
{
	for (struct od_timer *timer = process->timers.first, *next; timer; timer = next) {
		next = timer->next;
		if (all || timer->id >= 0)
			od_free_timer(timer);
	}
}

struct od_timer *od_find_timer(const struct od_process *process, int id)
{
	for_each_timer(timer, process)
	{
		if (timer->id == id)
			return timer;
	}
	return NULL;
}

struct od_timer *od_find_recorded_timer(const struct od_process *process, int id)
{
	for_each_timer(timer, process)
	{
		if (timer->recorded_id == id)
			return timer;
	}
	return NULL;
}

struct od_timer *od_armed_timers(void)
{
	return armed->first;
}

void od_arm_timer(struct od_timer *timer, __u64 deadline, __u64 interval, bool logged)
{
	struct od_pending **stale = timer->id >= 0 ? od_pending_expiry(timer) : NULL;

	if (stale)
		od_dequeue_signal(stale);
	timer->logged = logged;
	timer->interval = interval;
	timer->expiries = timer->overrun = 0;
	move(timer, deadline);
}

__u64 od_next_expiry(const struct od_timer *timer, __u64 time)
{
	if (!timer->deadline || timer->deadline > time)
		return timer->deadline;
	return timer->interval ? time + timer->interval - (time - timer->deadline) % timer->interval
			       : 0;
}

__u64 od_catch_up(struct od_timer *timer, __u64 time)
{
	__u64 count;

	if (!timer->deadline || timer->deadline > time)
		return 0;
	count = 1 + (timer->interval ? (time - timer->deadline) / timer->interval : 0);
	move(timer, od_next_expiry(timer, time));
	return count;
}

__u64 od_next_alarm(const struct od_process *process)
{
	__u64 first = OD_NEVER;

	for_each_timer(timer, process)
	{
		if (od_is_running(timer) && !timer->counts_usage && !timer->silent &&
		    timer->deadline > od_world->now && !od_pending_expiry(timer))
			first = od_min(first, timer->deadline);
	}
	return first;
}

bool od_has_running_timer(const struct od_process *process)
{
	for_each_timer(timer, process)
	{
		if (od_is_running(timer) && !timer->silent)
			return true;
	}
	return false;
}

int od_timer_behind(const siginfo_t *info)
{
	if (info->si_code == SI_TIMER)
		return od_max(info->si_tid, 0);
	for (int which = 0; info->si_code == SI_KERNEL && which <= ITIMER_PROF; which++)
		if (info->si_signo == itimer_signals[which])
			return OD_ITIMER(which);
	return OD_NO_TIMER;
}

struct od_pending **od_pending_expiry(const struct od_timer *timer)
{
	struct od_pending **link = &timer->process->pending;

	while (*link && od_timer_behind(&(*link)->info) != timer->id)
		link = &(*link)->next;
	return *link ? link : NULL;
}

void od_note_delivery(struct od_process *process, siginfo_t *info)
{
	struct od_timer *timer = od_find_timer(process, od_timer_behind(info));

	if (!timer || !timer->expiries)
		return;
	if (!timer->counts_usage) {
		timer->expiries += timer->interval ? od_catch_up(timer, od_world->now) : 0;
		move(timer, timer->deadline);
	}
	if (timer->id >= 0)
		info->si_overrun = timer->overrun = od_min(timer->expiries - 1, (__u64)__INT_MAX__);
	timer->expiries = 0;
}

bool od_adopt_expiry(const struct od_process *process, siginfo_t *info)
{
	struct od_timer *timer = od_find_recorded_timer(process, od_timer_behind(info));

	/* It may have been inherited, or deleted while its signal waited. */
	if (!timer)
		return !process->timers.departed;
	if (timer->logged && timer->id >= 0) {
		info->si_tid = timer->id;
		info->si_value = timer->info.si_value;
	}
	return timer->logged;
}
