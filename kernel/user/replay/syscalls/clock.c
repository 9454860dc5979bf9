// SPDX-License-Identifier: MIT
/*
 * Calls that read a clock, sleep, set a timer or ask for randomness.
 *
 * A matched read of a clock gets its recorded value, and an added one gets the time of the latest
 * event. Neither is ever less than a value that was made up before, or than the end of an added
 * sleep. Sleeps take no real time.
 */
#include "kernel/user/replay/syscalls/clock.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/time/deadlines.h"
#include "kernel/user/replay/world/time/pool.h"
#include "kernel/user/replay/world/time/random.h"

#define COARSE_LAG (10 * OD_MILLISECOND) /* the longest tick that Linux has */
#define UPCOMING 16
/* Busy code may read the clock thousands of times in a row, and is not waiting for it. */
#define READS_PER_IDLE_CALL 64

static bool counts_cpu_time(int clock)
{
	return clock < 0 || clock >= OD_CLOCKS || clock == CLOCK_PROCESS_CPUTIME_ID ||
	       clock == CLOCK_THREAD_CPUTIME_ID;
}

static int clock_of(const struct od_call *call)
{
	if (call->number == __NR_clock_gettime)
		return counts_cpu_time(call->args[0]) ? CLOCK_PROCESS_CPUTIME_ID : call->args[0];
	return call->number == __NR_time ? CLOCK_REALTIME_COARSE : CLOCK_REALTIME;
}

static __u64 recorded_time(const struct od_step *step)
{
	const struct od_item *item = od_item_of(step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	const __u64 *parts = item && item->size >= 2 * sizeof(*parts) ? od_item_data(item) : NULL;

	if (od_step_event(step)->number == __NR_time)
		return od_result_of(step) * OD_SECOND;
	if (!parts)
		return 0;
	return parts[0] * OD_SECOND +
	       parts[1] * (od_step_event(step)->number == __NR_gettimeofday ? OD_MICROSECOND : 1);
}

static __u64 invent_time(const struct od_process *process, int clock)
{
	bool coarse = clock == CLOCK_REALTIME_COARSE || clock == CLOCK_MONOTONIC_COARSE;
	__u64 seen = process->clock_seen[clock];

	if (counts_cpu_time(clock))
		return seen + OD_MICROSECOND;
	return od_max(seen + !coarse,
		      od_world->now + od_clock_offset(clock) - (coarse ? COARSE_LAG : 0));
}

/* How long a step may take and yet not count as a wait. Any task can lose its processor a while. */
static __u64 time_allowed(const struct od_step *step)
{
	bool may_wait = step->flags & OD_STEP_MAY_BLOCK || step->family == OD_SLEEP ||
			step->family == OD_FUTEX || step->family == OD_WAIT ||
			step->family == OD_SIGWAIT;

	return may_wait ? OD_MILLISECOND : 200 * OD_MILLISECOND;
}

/*
 * The read may only have moved up, and the next value is as good a guess as the last. Reads of
 * other clocks are passed over, so that two which were made together stay together.
 */
static const struct od_step *find_upcoming(const struct od_task *task)
{
	const struct od_step *step = od_next_step(task);
	__u64 time = od_world->now;

	for (int i = 0; step && i < UPCOMING; step = od_step_at(step->next), i++) {
		if (step->key == task->key)
			break;
		if (od_step_event(step)->time > time + time_allowed(step) ||
		    step->family == OD_POLL)
			return NULL;
		time = od_max(time, od_step_event(step)->time);
	}
	return step && step->key == task->key && od_result_of(step) >= 0 && !task->idle_calls
		       ? step
		       : NULL;
}

static void give_time(struct od_call *call, __u64 time)
{
	__u64 *parts = od_room(3 * sizeof(*parts));

	parts[0] = time / OD_SECOND;
	parts[1] = time % OD_SECOND / (call->number == __NR_gettimeofday ? OD_MICROSECOND : 1);
	parts[2] = 0; /* the time zone */
	od_answer(call, OD_SLOT_OTHER, parts, 2 * sizeof(*parts));
	od_answer(call, OD_SLOT_OTHER + 1, &parts[2], sizeof(*parts));
	call->result = call->number == __NR_time ? parts[0] : 0;
}

void od_replay_clock(struct od_task *task)
{
	static __u32 added_reads;
	const struct od_step *step = task->step ?: od_take_pooled(task) ?: find_upcoming(task);
	struct od_process *process = task->process;
	int clock = clock_of(&task->call);
	__u64 time, least;

	if (step && od_result_of(step) < 0)
		return od_answer_from(task, step);
	if (!task->step && ++added_reads % READS_PER_IDLE_CALL == 0)
		od_idle(task);
	least = task->step ? process->clock_invented[clock] : process->clock_seen[clock];
	if (od_world->slept_until && !counts_cpu_time(clock))
		least = od_max(least, od_world->slept_until + od_clock_offset(clock));
	time = od_max(step ? recorded_time(step) : invent_time(process, clock), least);
	if (!task->step)
		process->clock_invented[clock] = time;
	process->clock_seen[clock] = od_max(process->clock_seen[clock], time);
	give_time(&task->call, time);
}

void od_replay_sleep(struct od_task *task)
{
	struct od_call *call = &task->call;
	bool by_clock = call->number == __NR_clock_nanosleep;
	const struct timespec *time = od_input(call, by_clock ? 2 : 0);
	struct timespec *left = od_room(sizeof(*left));
	__u64 deadline;

	if (task->step && (!task->replaced || od_result_of(task->step)))
		return od_answer_from(task, task->step);
	call->result = 0;
	deadline = time ? od_deadline(task, od_nanoseconds(time),
				      by_clock && call->args[1] & TIMER_ABSTIME,
				      by_clock ? call->args[0] : CLOCK_MONOTONIC)
			: od_world->now + (1 + task->idle_calls) * OD_MICROSECOND;
	if (task->step && deadline <= od_world->now)
		return;
	if (od_wait_for(task, (struct od_wait){ .deadline = deadline,
						.deaf = !time,
						.what = "time to pass" }) != OD_WAKE_SIGNAL)
		return;
	*left = od_timespec(deadline - od_min(deadline, od_world->now));
	od_answer(call, OD_SLOT_OTHER, left, sizeof(*left));
	call->result = -EINTR;
}

static void set_alarm(struct od_task *task, __u64 delay, __u64 interval)
{
	struct od_process *process = task->process;

	process->has_alarm = task->step && !task->replaced;
	process->alarm =
		delay && !process->has_alarm ? od_deadline(task, delay, false, CLOCK_MONOTONIC) : 0;
	process->alarm_interval = interval;
	if (process->alarm)
		od_world->next_deadline = od_min(od_world->next_deadline, process->alarm);
}

static void set_timer_object(struct od_task *task, struct od_object *timer)
{
	const struct itimerspec *setting = od_input(&task->call, 2);
	__u64 value = setting ? od_nanoseconds(&setting->it_value) : 0;

	timer->deadline = 0;
	if (task->step && !task->replaced)
		return;
	timer->input = 0;
	if (!value)
		return;
	timer->deadline =
		od_deadline(task, value, task->call.args[1] & TIMER_ABSTIME,
			    value > od_facts->realtime / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC);
	timer->interval = od_nanoseconds(&setting->it_interval);
	od_touch(timer, true);
}

static __u64 time_until(__u64 deadline)
{
	return deadline ? od_max(deadline - od_min(deadline, od_world->now), OD_MICROSECOND) : 0;
}

/* Answers with the setting of the timer that the call is about, if the replay runs that one. */
static bool give_setting(struct od_task *task)
{
	const struct od_process *process = task->process;
	const struct od_object *timer = task->objects[0];
	struct od_call *call = &task->call;
	bool is_alarm = call->number == __NR_alarm ||
			((call->number == __NR_getitimer || call->number == __NR_setitimer) &&
			 call->args[0] == ITIMER_REAL);
	struct itimerspec *setting = od_room(sizeof(*setting));
	__u64 left = time_until(timer ? timer->deadline : process->alarm);

	if (timer ? timer->kind != OD_OBJECT_TIMER || timer->input
		  : !is_alarm || process->has_alarm)
		return false;
	setting->it_value = od_timespec(left);
	setting->it_interval = od_timespec(!left   ? 0
					   : timer ? timer->interval
						   : process->alarm_interval);
	if (!timer) {
		setting->it_value.tv_nsec /= OD_MICROSECOND;
		setting->it_interval.tv_nsec /= OD_MICROSECOND;
	}
	od_answer(call, OD_SLOT_OTHER, setting, sizeof(*setting));
	call->result = call->number == __NR_alarm && left
			       ? od_max((left + OD_SECOND / 2) / OD_SECOND, 1ul)
			       : 0;
	return true;
}

bool od_tell_timer(struct od_task *task)
{
	return (task->call.number == __NR_getitimer || task->call.number == __NR_timerfd_gettime) &&
	       give_setting(task);
}

static bool arms_timer(const struct od_call *call)
{
	const struct itimerspec *setting = od_input(call, call->number == __NR_setitimer ? 1 : 2);

	return setting && (setting->it_value.tv_sec || setting->it_value.tv_nsec);
}

/* It sends no signal, which matters only if it falls due. Only the earliest is kept. */
static void set_silent_timer(struct od_task *task)
{
	const struct od_call *call = &task->call;
	struct od_process *process = task->process;
	bool is_itimer = call->number == __NR_setitimer;
	const struct itimerspec *setting = od_input(call, is_itimer ? 1 : 2);
	__u64 value, deadline;

	if ((!is_itimer && call->number != __NR_timer_settime) || !arms_timer(call))
		return;
	value = setting->it_value.tv_sec * OD_SECOND +
		setting->it_value.tv_nsec * (is_itimer ? OD_MICROSECOND : 1);
	deadline = od_deadline(task, value, !is_itimer && call->args[1] & TIMER_ABSTIME,
			       value > od_facts->realtime / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC);
	process->silent_timer = od_min(process->silent_timer ?: OD_NEVER, deadline);
	od_world->next_deadline = od_min(od_world->next_deadline, deadline);
}

void od_replay_timer(struct od_task *task)
{
	static const struct itimerspec nothing;
	struct od_call *call = &task->call;
	const __u64 *times = call->number == __NR_setitimer ? od_input(call, 1) : NULL;

	if (task->step) {
		od_answer_from(task, task->step);
		task->process->has_timers = true;
	} else if (!give_setting(task)) {
		od_answer(call, OD_SLOT_OTHER, &nothing, sizeof(nothing));
		call->result = 0;
	}
	if (call->number == __NR_alarm)
		set_alarm(task, (__u32)call->args[0] * OD_SECOND, 0);
	else if (times && call->args[0] == ITIMER_REAL)
		set_alarm(task, times[2] * OD_SECOND + times[3] * OD_MICROSECOND,
			  times[0] * OD_SECOND + times[1] * OD_MICROSECOND);
	else if (task->objects[0])
		set_timer_object(task, task->objects[0]);
	else if (task->replaced && arms_timer(call))
		od_guess("a changed %s had no effect on when signals came", call->row->name);
	else if (!task->step)
		set_silent_timer(task);
}

void od_replay_random(struct od_task *task)
{
	const struct od_step *step = task->step ?: od_take_pooled(task);
	struct od_call *call = &task->call;
	void *bytes;

	if (step)
		return od_answer_from(task, step);
	bytes = od_room(call->data.size);
	od_fill_random(bytes, call->data.size);
	od_answer(call, OD_SLOT_DATA, bytes, call->data.size);
	call->result = call->data.size;
}
