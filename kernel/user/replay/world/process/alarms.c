// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/process/alarms.h"
#include "kernel/abi/tuning.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/io/peers.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/user/replay/world/time/timers.h"
#include "kernel/user/replay/world/time/usage.h"

/* As in Linux, one whose last expiry has not been taken rests, and counts the others then. */
static bool is_awaited(const struct od_timer *timer)
{
	return timer->object ? !timer->expiries : !timer->silent && !od_pending_expiry(timer);
}

static void fire(struct od_timer *timer, __u64 time)
{
	timer->expiries = od_catch_up(timer, time);
	if (timer->object)
		od_touch(timer->object, true);
	else
		od_post_signal(timer->process, timer->tid, &timer->info, false);
}

__u64 od_fire_timers(__u64 time)
{
	__u64 next = OD_NEVER;

	for (struct od_timer *timer = od_armed_timers(); timer;) {
		bool counts = od_is_running(timer) && is_awaited(timer);

		if (counts && timer->deadline <= time) {
			/* Its signal may end a process, and free any of the others. */
			bool signals = !timer->object;

			fire(timer, time);
			timer = signals ? od_armed_timers() : timer->next_armed;
			continue;
		}
		if (counts)
			next = od_min(next, timer->deadline);
		timer = timer->next_armed;
	}
	return next;
}

void od_take_over(struct od_timer *timer)
{
	if (!timer->logged)
		return;
	od_arm_timer(timer, timer->deadline, timer->interval, false);
	if (!timer->object)
		return;
	timer->object->input = 0;
	od_touch(timer->object, true);
}

/*
 * When a logged timer's @expiry must come though the log has not reached it, since the change keeps
 * @task waiting. A recorded expiry may be late, so only a sleep that is sure to outlast it is cut
 * short on time.
 */
static __u64 overdue_at(const struct od_task *task, __u64 expiry)
{
	const struct od_step *next = od_next_step(task);
	__u64 late = expiry + OD_LAG;

	if (!expiry || !next || od_time_of(next) > late || task->wait.deadline <= late)
		return OD_NEVER;
	return task->wait.deadline == OD_NEVER || task->wait.outside ? late : expiry;
}

/* Returns true if it has taken over a logged timer that is overdue by @limit. */
static bool take_over_overdue(__u64 limit)
{
	struct od_timer *found = NULL;
	__u64 found_expiry = 0;

	for (struct od_timer *timer = od_armed_timers(); timer; timer = timer->next_armed) {
		const struct od_process *process =
			timer->logged && !timer->silent && timer->deadline <= limit
				? od_find_process(timer->setter)
				: NULL;

		for (const struct od_task *task = process ? process->threads : NULL; task;
		     task = task->next_thread) {
			__u64 expiry = od_next_expiry(timer, task->entered);
			__u64 due = task->state == OD_BLOCKED ? overdue_at(task, expiry) : OD_NEVER;

			if (due != OD_NEVER && due <= limit)
				found = timer, found_expiry = expiry, limit = due;
		}
	}
	if (found) {
		od_catch_up(found, found_expiry - 1);
		od_take_over(found);
	}
	return found;
}

bool od_expire(__u64 limit, struct od_task **woken)
{
	__u64 first = od_fire_timers(0);

	*woken = NULL;
	for_each_task(task)
		if (task->state == OD_BLOCKED && task->wait.deadline < first)
			first = (*woken = task)->wait.deadline;
	od_world->next_deadline = first;
	if (od_world->blocked && take_over_overdue(od_min(first, limit)))
		return od_expire(limit, woken);
	if (first == OD_NEVER || first > limit)
		return false;
	od_world->slept_until = od_max(od_world->slept_until, first);
	od_note_delay(first);
	od_world->now = od_max(od_world->now, first);
	if (*woken)
		(*woken)->wake = OD_WAKE_TIMEOUT;
	else
		od_fire_timers(first);
	return true;
}

void od_take_over_all(void)
{
	for (struct od_timer *timer = od_armed_timers(); timer; timer = timer->next_armed) {
		if (timer->logged && !timer->object)
			od_catch_up(timer, od_world->now);
		od_take_over(timer);
	}
	for_each_process(process) {
		for_each_timer(timer, process)
		{
			od_take_over(timer);
		}
	}
}

static void fire_by_usage(struct od_task *task, struct od_timer *timer,
			  const struct od_usage *usage)
{
	struct od_process *process = task->process;

	if (timer->id == OD_LIMIT_TIMER &&
	    usage->spent / OD_SECOND >= process->limits[RLIMIT_CPU].rlim_max)
		timer->info.si_signo = SIGKILL;
	else if (timer->id == OD_LIMIT_TIMER)
		process->limits[RLIMIT_CPU].rlim_cur++;
	if (usage->inferred > usage->spent / 2 && !od_world->live &&
	    od_signal_effect(&process->actions, timer->info.si_signo) == OD_KILLS)
		od_guess("the program used up its processor time, to judge by the recorded times");
	fire(timer, usage->spent);
}

void od_fire_usage_timers(struct od_task *task)
{
	struct od_process *process = task->process;

	od_count_usage(task);
	if (!task->step)
		od_charge(task, od_cost_of_call(task));
	process->timers.count_usage = false;
	for_each_timer(timer, process)
	{
		const struct od_usage *usage = timer->counted_tid ? &task->usage : &process->usage;

		if (!timer->counts_usage || !od_is_running(timer))
			continue;
		process->timers.count_usage = true;
		if ((!timer->counted_tid || timer->counted_tid == task->tid) &&
		    timer->deadline <= usage->spent && is_awaited(timer))
			fire_by_usage(task, timer, usage);
	}
}
