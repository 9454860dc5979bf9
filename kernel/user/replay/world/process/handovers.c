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

void od_take_handovers(struct od_task *task)
{
	while (is_handover(od_next_step(task)))
		od_take_step(task);
	/* The recorded task never ran again. A changed program may yet need it to. */
	if (task->waits && !od_mutated())
		od_park(task);
	if (task->waits)
		od_wait_for(task, (struct od_wait){ .deadline = od_world->now + OD_MOMENT,
						    .deaf = true,
						    .what = "its turn" });
	task->waits = false;
	if (od_saving())
		od_save_turn(task);
}
