// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/usage.h"
#include "kernel/abi/tuning.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/time/deadlines.h"
#include "kernel/user/replay/world/time/usage.h"

#include <linux/times.h>

#define TICK (10 * OD_MILLISECOND) /* of clock_t */
#define FIRST_TICK ((1ul << 32) / 10) /* Linux counts from shortly before its jiffies wrap */
#define NO_STEP (~0u)

enum {
	USER,
	SYSTEM,
	CHILDREN_USER,
	CHILDREN_SYSTEM,
	ELAPSED
};

#define for_each_count(i)                                                                          \
	for (__u64 i = offsetof(struct rusage, ru_maxrss) / sizeof(long);                          \
	     i < sizeof(struct rusage) / sizeof(long); i++)

static __u64 nanoseconds(struct __kernel_old_timeval time)
{
	return time.tv_sec * OD_SECOND + time.tv_usec * OD_MICROSECOND;
}

static struct __kernel_old_timeval timeval(__u64 nanoseconds)
{
	return (struct __kernel_old_timeval){ nanoseconds / OD_SECOND,
					      nanoseconds % OD_SECOND / OD_MICROSECOND };
}

static __u64 total(const struct rusage *usage)
{
	return nanoseconds(usage->ru_utime) + nanoseconds(usage->ru_stime);
}

static void raise_times(struct rusage *usage, const struct rusage *least)
{
	usage->ru_utime =
		timeval(od_max(nanoseconds(usage->ru_utime), nanoseconds(least->ru_utime)));
	usage->ru_stime =
		timeval(od_max(nanoseconds(usage->ru_stime), nanoseconds(least->ru_stime)));
}

static void raise_counts(struct rusage *usage, const struct rusage *least)
{
	for_each_count(i)
	{
		((long *)usage)[i] = od_max(((long *)usage)[i], ((const long *)least)[i]);
	}
}

static void raise_total(struct rusage *usage, __u64 least)
{
	if (total(usage) < least)
		usage->ru_utime = timeval(least - nanoseconds(usage->ru_stime));
}

static const struct rusage *usage_at(const struct od_step *step)
{
	const struct od_item *item = od_item_of(step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);

	return item && item->size == sizeof(struct rusage) ? od_item_data(item) : NULL;
}

/* What the task's next recorded getrusage says of its process, or NULL. */
static const struct rusage *find_upcoming(struct od_task *task)
{
	const struct od_plan_key *key = od_calls_like(__NR_getrusage, RUSAGE_SELF);
	__u32 *upcoming = &task->usage.upcoming;
	const struct od_step *step = od_next_step(task);

	if (!key || *upcoming == NO_STEP)
		return NULL;
	if (!*upcoming || od_is_done(*upcoming)) {
		while (step && step->key != key->key)
			step = od_step_at(step->next);
		*upcoming = step ? od_position(step) : NO_STEP;
	}
	return *upcoming == NO_STEP ? NULL : usage_at(od_step_at(*upcoming));
}

/* Memory, faults and the like. The process that runs the program has its memory too. */
static struct rusage real_counts(void)
{
	struct rusage usage = { 0 };

	od_assume("the use of memory, as the sandbox has it");
	od_sys(getrusage, RUSAGE_SELF, &usage);
	usage.ru_utime = usage.ru_stime = timeval(0);
	return usage;
}

static struct rusage invent(struct od_task *task, struct od_usage *counted,
			    const struct rusage *told)
{
	const struct rusage *next = counted == &task->usage ? NULL : find_upcoming(task);
	struct rusage usage = next ? *next : real_counts();
	__u64 reading = od_invent_usage(task, counted);

	usage.ru_utime = told->ru_utime;
	usage.ru_stime = told->ru_stime;
	raise_counts(&usage, told);
	raise_total(&usage, reading);
	if (next && reading <= total(next) &&
	    nanoseconds(usage.ru_utime) > nanoseconds(next->ru_utime)) {
		usage.ru_utime = next->ru_utime;
		usage.ru_stime = timeval(reading - nanoseconds(next->ru_utime));
		raise_times(&usage, told);
	}
	return usage;
}

void od_tell_usage(struct od_task *task)
{
	struct od_accounts *accounts = &task->process->accounts;
	const struct rusage *recorded = usage_at(task->step);
	struct rusage *usage = od_room(sizeof(*usage)), none = { 0 };
	int who = task->call.args[0];
	struct od_usage *counted = who == RUSAGE_THREAD ? &task->usage : &task->process->usage;
	struct rusage *told = who == RUSAGE_THREAD ? &none
			      : who == RUSAGE_SELF ? &accounts->own
						   : &accounts->children;

	task->call.result = who < RUSAGE_CHILDREN || who > RUSAGE_THREAD ? -EINVAL
			    : task->call.args[1]			 ? 0
									 : -EFAULT;
	if (task->call.result)
		return;
	if (who == RUSAGE_CHILDREN) {
		*usage = recorded ? *recorded : *told;
		if (accounts->departed)
			raise_times(usage, told), raise_counts(usage, told);
	} else if (recorded) {
		*usage = *recorded;
		if (counted->invented)
			raise_times(usage, told);
		raise_total(usage, od_follow_usage(task, counted, total(usage)));
	} else {
		*usage = invent(task, counted, told);
	}
	*told = *usage;
	od_answer(&task->call, OD_SLOT_OTHER, usage, sizeof(*usage));
}

static void invent_ticks(struct od_task *task, const long *told, long *ticks)
{
	const struct od_plan_key *key = od_find_key(task->key);
	const struct od_step *like = od_like_step(task);
	const struct rusage *children = &task->process->accounts.children;
	__u64 reading = od_invent_usage(task, &task->process->usage);

	od_idle(task);
	/* A tick less, since it is not known where in one the recorded call fell. */
	ticks[ELAPSED] =
		like ? od_result_of(like) - 1 +
				((long)od_world->now - (long)od_time_of(like)) / (long)TICK -
				(od_world->now < od_time_of(like))
		     : (long)(FIRST_TICK + od_time_seen(task->process, od_world->now) / TICK);
	if (key && !od_is_done(key->last) && task->streak < OD_LOST)
		return;
	ticks[USER] = reading / TICK - told[SYSTEM];
	ticks[CHILDREN_USER] = nanoseconds(children->ru_utime) / TICK;
	ticks[CHILDREN_SYSTEM] = nanoseconds(children->ru_stime) / TICK;
}

void od_tell_ticks(struct od_task *task)
{
	const struct od_item *recorded = od_item_of(task->step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	long *told = task->process->accounts.ticks;
	long *ticks =
		memset(od_room((ELAPSED + 1) * sizeof(*ticks)), 0, (ELAPSED + 1) * sizeof(*ticks));

	if (recorded)
		memcpy(ticks, od_item_data(recorded), od_min(recorded->size, sizeof(struct tms)));
	if (task->step)
		ticks[ELAPSED] = od_result_of(task->step);
	else
		invent_ticks(task, told, ticks);
	for (int i = 0; i <= ELAPSED; i++)
		told[i] = ticks[i] = od_max(ticks[i], told[i]);
	if (task->step)
		od_follow_usage(task, &task->process->usage, (ticks[USER] + ticks[SYSTEM]) * TICK);
	od_answer(&task->call, OD_SLOT_OTHER, ticks, sizeof(struct tms));
	task->call.result = ticks[ELAPSED];
}

static void add(struct rusage *sum, const struct rusage *usage)
{
	long most = od_max(sum->ru_maxrss, usage->ru_maxrss);

	sum->ru_utime = timeval(nanoseconds(sum->ru_utime) + nanoseconds(usage->ru_utime));
	sum->ru_stime = timeval(nanoseconds(sum->ru_stime) + nanoseconds(usage->ru_stime));
	for_each_count(i)
	{
		((long *)sum)[i] += ((const long *)usage)[i];
	}
	sum->ru_maxrss = most;
}

struct rusage *od_usage_of_child(const struct od_process *child)
{
	const struct od_usage *counted = &child->usage;
	struct rusage *usage = od_room(sizeof(*usage));

	*usage = child->accounts.own;
	/* Its real process is gone. It had some pages, and the parent's are the best clue. */
	if (!usage->ru_maxrss)
		od_sys(getrusage, RUSAGE_SELF, usage),
			usage->ru_utime = usage->ru_stime = timeval(0);
	raise_total(usage, od_max(counted->seen + counted->spent - counted->spent_when_seen,
				  OD_MICROSECOND));
	add(usage, &child->accounts.children);
	return usage;
}

void od_add_child_usage(struct od_process *parent, const struct rusage *usage, bool as_recorded)
{
	add(&parent->accounts.children, usage);
	parent->accounts.departed |= !as_recorded;
}
