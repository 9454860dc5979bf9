// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/settle.h"
#include "kernel/core/hash.h"
#include "kernel/user/bpf.h"
#include "kernel/user/futex_pi.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/upcalls.h"
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/sched/stops.h"
#include "kernel/user/replay/world/process/alarms.h"
#include "kernel/user/replay/world/process/handovers.h"
#include "kernel/user/replay/world/process/jobs.h"
#include "kernel/user/replay/world/process/signals.h"

static bool signal_comes_next(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	return step && od_step_event(step)->kind == OD_EVENT_SIGNAL &&
	       od_arg_of(step, 0) == OD_SIGNAL_AFTER && (task->step || !od_mutated());
}

void od_settle(struct od_task *task)
{
	static bool traps_cpuid;
	const struct od_process *process = task->process;

	while (task->outlives_crash && od_next_step(task))
		od_delete_step(task->number);
	if (process->timers.count_usage)
		od_fire_usage_timers(task);
	if (process->notices.promised)
		od_review_promises(task);
	for (;;) {
		if (process->notices.stopped)
			od_stay_stopped(task);
		od_take_handovers(task);
		if (process->pending && od_deliver_pending(task))
			continue;
		if (signal_comes_next(task))
			od_take_signal(task);
		else if (od_restores(od_next_step(task)))
			od_upcalls.restore(task);
		else if (od_is_event(od_next_step(task), OD_EVENT_OWN, OD_OWN_PAUSE))
			od_take_step(task);
		else if (od_mutated() || !od_restore_stop(task))
			break;
	}
	if (task->restarting)
		od_restart_call(&od_cpu()->regs, task->call.number);
	task->restarting = false;
	/* As in the recording. Elsewhere a cpuid that was missed then must be missed now. */
	if (traps_cpuid != od_maps.generates_code)
		od_trap_cpuid(traps_cpuid = od_maps.generates_code);
	od_guard_page(task);
	if (od_world->mode.release)
		od_world->mode.release(task);
}
