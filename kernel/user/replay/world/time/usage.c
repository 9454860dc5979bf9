// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/time/usage.h"
#include "kernel/abi/tuning.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/ids.h"

/* How Linux makes the id of a clock from that of a process or a thread. */
#define OWNER_OF(clock) (~((clock) >> 3))
#define PER_THREAD 4
#define KIND_BITS 3
#define OWN_CLOCK(bits) (-8 | 2 | (bits))

struct od_usage *od_usage_of(struct od_task *task, int clock)
{
	struct od_process *process;
	struct od_task *thread;

	if (clock >= 0)
		return clock == CLOCK_PROCESS_CPUTIME_ID  ? &task->process->usage
		       : clock == CLOCK_THREAD_CPUTIME_ID ? &task->usage
							  : NULL;
	if ((clock & KIND_BITS) == KIND_BITS)
		return NULL;
	if (clock & PER_THREAD) {
		thread = OWNER_OF(clock) ? od_find_task(OWNER_OF(clock)) : task;
		return thread && thread->process == task->process ? &thread->usage : NULL;
	}
	process = OWNER_OF(clock) ? od_find_process(OWNER_OF(clock)) : task->process;
	return process ? &process->usage : NULL;
}

void od_charge(struct od_task *task, __u64 nanoseconds)
{
	task->usage.spent += nanoseconds;
	task->process->usage.spent += nanoseconds;
}

/* A write is timed at its start, and most other calls that can wait at their end. */
static bool ends_computing(const struct od_step *step)
{
	if (od_step_event(step)->kind != OD_EVENT_SYSCALL)
		return od_is_stop(step);
	switch (step->family) {
	case OD_READ:
	case OD_ACCEPT:
	case OD_CONNECT:
		return !(step->flags & OD_STEP_MAY_BLOCK) && step->flags & OD_STEP_INPUT;
	case OD_UNKNOWN:
	case OD_SETTING:
	case OD_TRANSFER:
	case OD_POLL:
	case OD_WAIT:
	case OD_FUTEX:
	case OD_SLEEP:
	case OD_SIGWAIT:
	case OD_SYSV:
		return false;
	}
	return true;
}

static void infer(struct od_task *task)
{
	const struct od_step *last =
		od_step_at(task->usage.counted ?: od_recorded_task(task->number)->first);
	__u64 sum = 0;

	if (!task->number || !last)
		return;
	for (const struct od_step *step; last->next && od_is_done(last->next); last = step) {
		step = od_step_at(last->next);
		if (ends_computing(step) && od_time_of(step) > od_time_of(last))
			sum += od_time_of(step) - od_time_of(last);
	}
	task->usage.counted = od_position(last);
	task->usage.inferred += sum;
	task->process->usage.inferred += sum;
	od_charge(task, sum);
}

void od_count_usage(struct od_task *task)
{
	static __u64 before;
	__u64 real = od_world->live ? od_read_clock(CLOCK_PROCESS_CPUTIME_ID) : 0;

	if (before && before < real)
		od_charge(task, real - before);
	before = real;
	infer(task);
}

__u64 od_cost_of_call(const struct od_task *task)
{
	if (od_world->live)
		return 0;
	/* A loop that computes until its time is up must get there. */
	return od_min(1 + task->streak / OD_NEAR * (__u64)task->streak / OD_NEAR,
		      OD_MILLISECOND / OD_MICROSECOND) *
	       OD_MICROSECOND;
}

static bool has_readings_to_come(void)
{
	static const struct {
		int number, arg;
	} readings[] = {
		{ __NR_clock_gettime, CLOCK_PROCESS_CPUTIME_ID },
		{ __NR_clock_gettime, CLOCK_THREAD_CPUTIME_ID },
		{ __NR_clock_gettime, OWN_CLOCK(0) },
		{ __NR_clock_gettime, OWN_CLOCK(PER_THREAD) },
		{ __NR_getrusage, RUSAGE_SELF },
		{ __NR_getrusage, RUSAGE_THREAD },
		{ __NR_times, 0 },
	};

	for (__u64 i = 0; i < od_count(readings); i++) {
		const struct od_plan_key *key = od_calls_like(readings[i].number, readings[i].arg);

		if (key && !od_is_done(key->last))
			return true;
	}
	return false;
}

static __u64 note_reading(struct od_task *task, struct od_usage *usage, __u64 reading)
{
	usage->seen = od_max(usage->seen, reading);
	usage->spent_when_seen = usage->spent;
	if (usage == &task->usage)
		task->process->usage.seen = od_max(task->process->usage.seen, reading);
	return reading;
}

__u64 od_invent_usage(struct od_task *task, struct od_usage *usage)
{
	__u64 cost = od_cost_of_call(task), more;

	od_count_usage(task);
	od_charge(task, cost);
	if (!has_readings_to_come())
		more = usage->spent - usage->spent_when_seen;
	else
		more = task->streak < OD_NEAR ? 1 : cost;
	usage->invented = od_max(usage->seen + od_max(more, 1ul), OD_MICROSECOND);
	return note_reading(task, usage, usage->invented);
}

__u64 od_follow_usage(struct od_task *task, struct od_usage *usage, __u64 recorded)
{
	od_count_usage(task);
	return note_reading(task, usage, od_max(recorded, usage->invented));
}
