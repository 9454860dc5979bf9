// SPDX-License-Identifier: MIT
/*
 * Calls that read a clock, sleep or ask for randomness.
 *
 * A matched read of a clock gets its recorded value, and an added one gets the time of the latest
 * event. Neither is ever less than a value that was made up before, or than the end of an added
 * sleep. Sleeps take no real time.
 */
#include "kernel/user/replay/syscalls/clock.h"
#include "kernel/abi/tuning.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/process/namesakes.h"
#include "kernel/user/replay/world/time/deadlines.h"
#include "kernel/user/replay/world/time/pool.h"
#include "kernel/user/replay/world/time/library_draws.h"
#include "kernel/user/replay/world/time/random.h"
#include "kernel/user/replay/world/time/usage.h"

#include <linux/random.h>

#define COARSE_LAG (10 * OD_MILLISECOND) /* the longest tick that Linux has */

bool od_is_wall_clock(int clock)
{
	return clock >= 0 && clock <= CLOCK_TAI && clock != CLOCK_SGI_CYCLE &&
	       clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID;
}

static int clock_of(const struct od_call *call)
{
	if (call->number == __NR_clock_gettime)
		return call->args[0];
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

	return od_max(seen + !coarse,
		      od_world->now + od_clock_offset(clock) - (coarse ? COARSE_LAG : 0));
}

/* How long a step may take and yet not count as a wait. */
static __u64 time_allowed(const struct od_step *step)
{
	bool may_wait = step->flags & OD_STEP_MAY_BLOCK || step->family == OD_SLEEP ||
			step->family == OD_FUTEX || step->family == OD_WAIT ||
			step->family == OD_SIGWAIT;

	return may_wait ? OD_MOMENT : OD_LAG;
}

/*
 * The read may only have moved up, and the next value is as good a guess as the last. Reads of
 * other clocks are passed over, so that two which were made together stay together.
 */
static const struct od_step *find_upcoming(const struct od_task *task)
{
	const struct od_step *step = od_next_step(task);
	__u64 time = od_world->now;

	for (int i = 0; step && i < OD_SELDOM; step = od_step_at(step->next), i++) {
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

static void read_usage(struct od_task *task, const struct od_step *step, int clock)
{
	struct od_usage *usage = od_usage_of(task, clock);

	if (usage && task->step)
		give_time(&task->call, od_follow_usage(task, usage, recorded_time(step)));
	else if (usage && step)
		give_time(&task->call,
			  usage->invented = od_follow_usage(
				  task, usage, od_max(recorded_time(step), usage->seen)));
	else if (usage)
		give_time(&task->call, od_invent_usage(task, usage));
	else if (step || (step = od_like_step(task)))
		od_answer_from(task, step);
	else
		task->call.result = -EINVAL;
}

static bool hides_wait(const struct od_task *task, const struct od_step *step, int clock)
{
	__u64 offset = od_clock_offset(clock);

	return od_max(recorded_time(step), od_time_of(step) + offset) + OD_SOON <
	       task->not_before + offset;
}

static const struct od_step *find_time(struct od_task *task, int clock)
{
	if (task->source && (!od_is_wall_clock(clock) || hides_wait(task, task->source, clock)))
		task->source = NULL;
	return task->source ?: task->step ?: od_take_pooled(task) ?: find_upcoming(task);
}

void od_replay_clock(struct od_task *task)
{
	static __u32 added_reads;
	struct od_process *process = task->process;
	int clock = clock_of(&task->call);
	const struct od_step *step = find_time(task, clock);
	bool matched = step && step == task->step;
	__u64 slept_until = task->source ? task->slept_until : od_world->slept_until;
	__u64 time, least;

	if (step && od_result_of(step) < 0)
		return od_answer_from(task, step);
	if (task->call.number == __NR_clock_gettime && !task->call.args[1]) {
		task->call.result = -EFAULT;
		return;
	}
	/* Busy code may read the clock thousands of times in a row, and is not waiting for it. */
	if (!task->step && ++added_reads % OD_NEAR == 0)
		od_idle(task);
	if (!od_is_wall_clock(clock))
		return read_usage(task, step, clock);
	least = matched ? process->clock_invented[clock] : process->clock_seen[clock];
	if (slept_until)
		least = od_max(least, slept_until + od_clock_offset(clock));
	time = step ? recorded_time(step) : invent_time(process, clock);
	if (task->strays)
		time = od_min(time, invent_time(process, clock));
	time = od_max(time, least);
	task->replaced |= task->step && !matched;
	if (!matched)
		process->clock_invented[clock] = time;
	process->clock_seen[clock] = od_max(process->clock_seen[clock], time);
	give_time(&task->call, time);
}

bool od_tell_present_time(struct od_call *call)
{
	int clock = clock_of(call);

	if (!od_is_wall_clock(clock) || (call->number == __NR_clock_gettime && !call->args[1]))
		return false;
	give_time(call, od_world->now + od_clock_offset(clock));
	return true;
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
	call->result = time || call->number == __NR_sched_yield ? 0 : -EFAULT;
	if (by_clock && !od_is_wall_clock(call->args[0])) {
		if (od_usage_of(task, call->args[0]) &&
		    od_usage_of(task, call->args[0]) != &task->usage)
			od_guess("a sleep that counts processor time failed");
		call->result = -EINVAL;
	} else if (by_clock && call->args[0] >= CLOCK_MONOTONIC_RAW &&
		   call->args[0] <= CLOCK_MONOTONIC_COARSE) {
		call->result = -EOPNOTSUPP;
	}
	if (call->result)
		return;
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
	*left = od_timespec(deadline -
			    od_min(deadline, od_time_seen(task->process, od_world->now)));
	if (!by_clock || !(call->args[1] & TIMER_ABSTIME))
		od_answer(call, OD_SLOT_OTHER, left, sizeof(*left));
	call->result = -EINTR;
}

static const struct od_step *find_draw(struct od_task *task)
{
	if (od_is_library_draw(&task->call))
		return task->step;
	if (task->process->namesake && od_reuses_randomness())
		return od_namesake_draw(task);
	if (task->process->stranger)
		return NULL;
	return task->strays ? NULL : task->source ?: task->step ?: od_take_pooled(task);
}

void od_replay_random(struct od_task *task)
{
	const struct od_step *step = find_draw(task);
	struct od_call *call = &task->call;
	void *bytes;

	if (step && !od_spend(step))
		step = NULL;
	task->replaced |= task->step && step != task->step;
	if (step)
		return od_answer_from(task, step);
	if ((call->args[2] & ~(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE) &&
	     !od_is_library_draw(call)) ||
	    (call->args[2] & GRND_INSECURE && call->args[2] & GRND_RANDOM)) {
		call->result = -EINVAL;
		return;
	}
	bytes = od_room(call->data.size);
	if (od_is_library_draw(call))
		od_draw_for_library(task, bytes);
	else
		od_fill_random(bytes, call->data.size);
	od_answer(call, OD_SLOT_DATA, bytes, call->data.size);
	call->result = call->data.size;
}
