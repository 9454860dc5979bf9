// SPDX-License-Identifier: MIT
/*
 * A task runs until it waits. When all do, the explorer hears what they have sent, and only if it
 * has nothing for them does the clock move, to the next timeout.
 *
 * Runtimes nap for microseconds while their threads hand work over, and do so at other places in
 * each build. So while somebody waits for the program, the first naps end with no time passing.
 * And a program that never waits may be watching the clock, which then moves with its calls.
 */
#include "kernel/user/replay/modes/steady/schedule.h"
#include "kernel/abi/traffic.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/modes/steady/peers.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/sched/rotation.h"
#include "kernel/user/replay/world/process/alarms.h"

#define NAP (2 * OD_MILLISECOND)
#define FREE_NAPS 64
#define TICKING_READINGS 256
/* Events in a task's turn, and in all turns before the program counts as never waiting. */
#define SLICE 4096
#define BUSY (64 * SLICE)
/* Likewise in ticks of code that makes no call. */
#define SLICE_TICKS 20
#define BUSY_TICKS (64 * SLICE_TICKS)

struct pace {
	struct od_orders orders;
	__u32 naps, readings; /* since the latest input */
	__u64 events; /* since every task last waited */
	__u64 turn; /* the value of @events at which the running task's began */
	__u32 ticks; /* since the latest event */
};
OD_SHARED(struct pace, pace);

static bool end_naps(void)
{
	bool found = false;

	if (!(pace->orders.pace & OD_PACE_AWAITED) || pace->naps >= FREE_NAPS)
		return false;
	for_each_task(task) {
		if (od_is_call(task, OD_SLEEP) && task->wait.deadline <= od_world->now + NAP) {
			task->wait.deadline = od_world->now;
			found = true;
		}
	}
	pace->naps += found;
	return found;
}

static void confer(__u64 deadline)
{
	pace->orders = od_confer(deadline);
	if (!pace->orders.input)
		return;
	pace->naps = pace->readings = 0;
	for_each_task(task)
		task->idle_calls = 0;
}

struct od_task *od_steady_choose(void)
{
	for (;;) {
		__u64 deadline = od_fire_timers(od_world->now);
		struct od_task *task;

		if (pace->events > BUSY &&
		    (od_has_traffic() || od_world->now >= pace->orders.until))
			confer(0);
		task = od_next_in_rotation(&deadline);
		if (task) {
			pace->turn = pace->events;
			return task;
		}
		pace->events = 0;
		if (od_has_traffic() || !od_world->tasks) {
			confer(deadline);
		} else if (!end_naps()) {
			od_world->now = od_max(od_world->now, od_min(deadline, pace->orders.until));
			if (deadline > pace->orders.until)
				confer(deadline);
		}
	}
}

void od_steady_arrive(struct od_task *task)
{
	/* The explorer may choose a seed before the program has drawn anything. */
	if (!pace->orders.until)
		confer(0);
	pace->ticks = 0;
	if (++pace->events > BUSY)
		od_world->now += OD_MICROSECOND;
	if (pace->orders.pace & OD_PACE_TICKING && od_is_call(task, OD_CLOCK) &&
	    pace->readings++ < TICKING_READINGS)
		od_world->now += OD_MILLISECOND;
	if (pace->events - pace->turn > SLICE)
		od_yield(task);
	task->entered = od_world->now;
}

bool od_steady_yield(struct od_task *task)
{
	if (task->call.number != __NR_sched_yield)
		return false;
	od_yield(task);
	task->call.result = 0;
	return true;
}

void od_steady_preempt(struct od_task *task)
{
	if (++pace->ticks > BUSY_TICKS) {
		pace->events += BUSY;
		od_world->now += OD_TICK;
	}
	if (pace->ticks % SLICE_TICKS == 0)
		od_yield(task);
}
