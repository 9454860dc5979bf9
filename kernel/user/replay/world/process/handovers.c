// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/process/handovers.h"
#include "kernel/core/hash.h"
#include "kernel/user/bpf.h"
#include "kernel/user/futex_pi.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/process/tasks.h"

static bool is_handover(const struct od_step *step)
{
	return od_is_event(step, OD_EVENT_OWN, OD_OWN_TURN) ||
	       od_is_event(step, OD_EVENT_OWN, OD_OWN_SHARED) || od_is_lost_access(step);
}

/* Just past the last step that is left to a process which ends by itself, or else 0. */
static __u64 recorded_end(const struct od_process *process)
{
	__u64 end = 0;

	for_each_thread(task, process) {
		const struct od_plan_task *recorded = od_recorded_task(task->number);

		if (od_next_step(task) && !recorded->killed)
			end = od_max(end, od_time_of(od_step_at(recorded->last)) + 1);
	}
	return end;
}

struct od_wait od_turn_wait(const struct od_task *task, bool starved)
{
	__u64 end = od_world->now + OD_MOMENT;

	if (starved)
		end = od_max(end, recorded_end(task->process));
	return (struct od_wait){ .deadline = od_min(end, od_world->now + OD_LAG),
				 .deaf = true,
				 .what = "its turn" };
}

void od_take_handovers(struct od_task *task)
{
	while (!task->loose && is_handover(od_next_step(task)))
		od_take_step(task);
	if (task->waits && !od_mutated())
		od_park(task);
	if (task->waits)
		od_wait_for(task, od_turn_wait(task, task->step && !od_next_step(task)));
	task->waits = false;
	if (od_saving())
		od_save_turn(task);
}
