// SPDX-License-Identifier: MIT
/* Stops code that runs long with no sync point. */
#include "kernel/user/replay/modes/exact/overlap.h"
#include "kernel/user/replay/base/appends.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/counting.h"
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/replay/sched/processor.h"
#include "kernel/user/replay/syscalls/settle.h"

static struct {
	const struct od_task *task;
	__u64 syncs;
	__u64 ticks;
} stretch;

void od_on_signal(struct od_cpu *cpu, siginfo_t *info, struct ucontext *context)
{
	const struct od_task *task = od_world->running;

	if (!od_is_poke(info))
		return;
	od_note_tick();
	if (od_is_away() || od_is_counting() || !od_interrupted_program(context))
		return;
	if (stretch.task != task || stretch.syncs != task->syncs) {
		stretch.task = task;
		stretch.syncs = task->syncs;
		stretch.ticks = 0;
		return;
	}
	/* The replay may be ended from outside while it computes. */
	od_write_appends();
	if (++stretch.ticks * OD_TICK >=
	    (od_world->mode.preempt ? OD_TICK : od_world->mode.events->patience(task)))
		od_divert(cpu, info, context);
}

void od_on_stop(struct od_cpu *cpu)
{
	struct od_task *task = od_world->running;

	(void)cpu;
	od_arrive(task);
	task->call.result = 0;
	task->step = NULL;
	od_reset_scratch();
	(od_world->mode.preempt ?: od_world->mode.events->stop)(task);
	od_settle(task);
}
