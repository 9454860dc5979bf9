// SPDX-License-Identifier: MIT
#include "kernel/user/replay/main/faults.h"
#include "kernel/user/replay/main/restore.h"
#include "kernel/user/replay/modes/exact/overlap.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/replay/syscalls/settle.h"
#include "kernel/user/replay/world/memory/guards.h"
#include "kernel/user/replay/world/process/signals.h"

void od_enter_fault(struct od_cpu *cpu)
{
	struct od_task *task = od_come_back();
	siginfo_t info;

	od_describe_guard_fault(cpu);
	info = cpu->trap;
	if (od_take_access(task, cpu))
		return od_settle(task);
	od_arrive(task);
	if (od_leave_startup(task))
		return;
	od_reset_scratch();
	task->step = od_world->mode.events->fault(task, &info);
	od_act_on_signal(task, &info, OD_SIGNAL_FAULT, task->step);
	od_settle(task);
}
