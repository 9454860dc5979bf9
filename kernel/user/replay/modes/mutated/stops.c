// SPDX-License-Identifier: MIT
/*
 * A changed program cannot use the state that a forced stop logged, so it is stopped anew: at the
 * stop's place (see seek.h), or else after as long as the recorded one ran. Where the recording has
 * no stop, the program may only be slower, so it gets much longer.
 */
#include "kernel/user/replay/modes/mutated/stops.h"
#include "kernel/user/maps.h"
#include "kernel/user/pages.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/modes/mutated/seek.h"
#include "kernel/user/replay/modes/mutated/thread_order.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/time/timers.h"
#include "kernel/user/replay/world/time/usage.h"
#include "kernel/user/snapshot.h"

/* How long the recorded task took to reach its next event that has a time of its own. */
static __u64 recorded_run(const struct od_step *step)
{
	for (int i = 0; step && i < OD_FAR; step = od_step_at(step->next), i++)
		if (od_step_event(step)->time > od_world->now)
			return od_step_event(step)->time - od_world->now;
	return 0;
}

/* Code can spin only for memory that another task writes, or for a signal. */
static bool could_be_spinning(const struct od_task *task)
{
	const struct od_step *step = od_next_step(task);
	bool was_stopped = false;

	if (task->space->tasks > 1 || od_has_running_timer(task->process) || task->process->pending)
		return true;
	for_each_mapping(mapping)
		if (mapping->object)
			return true;
	for (int i = 0; step && i < OD_FAR; step = od_step_at(step->next), i++) {
		was_stopped |= od_is_stop(step);
		/* A fatal one would hide an endless loop where the recorded task only waited. */
		if (od_step_event(step)->kind == OD_EVENT_SIGNAL && !(step->flags & OD_STEP_INSIDE))
			return was_stopped || !od_arg_of(step, 1);
	}
	return !od_next_step(task) && od_recorded_task(task->number)->killed;
}

__u64 od_stop_patience(const struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	if (od_is_stop(step))
		return recorded_run(step);
	if (!could_be_spinning(task))
		return OD_NEVER;
	return task->spins ? OD_TICK
			   : OD_GRACE + OD_SELDOM * od_min(recorded_run(step), (__u64)OD_GRACE);
}

static void save_pages(struct od_draft *draft)
{
	od_save(od_world->running, draft);
}

void od_stop_anew(struct od_task *task)
{
	struct od_fpu fpu;

	if (!od_is_at_place(task))
		od_doubt_stop(task);
	if (od_saving()) {
		od_snapshot_memory(true, false, save_pages);
		od_snapshot_registers(&task->draft, &fpu);
		task->waits = true;
		od_save(task, &task->draft);
		task->waits = false;
	}
	while (od_is_stop(od_next_step(task)) &&
	       !od_is_event(task->step, OD_EVENT_OWN, OD_OWN_STOP))
		task->step = od_take_step(task);
	if (!task->step) {
		od_assume("code that ran long with no system call was stopped, to let others run");
		od_control->counts.added++;
		task->spins++;
		od_charge(task, OD_TICK * task->spins);
		for (struct od_pending *pending = task->process->pending; pending;
		     pending = pending->next)
			pending->carried = false;
		/* After a few, it may be waiting for a signal further on in its own log. */
		od_wait_for(task,
			    (struct od_wait){ .deadline = od_world->now + OD_TICK * task->spins,
					      .outside = task->spins > OD_FEW,
					      .what = "its turn" });
	}
}
