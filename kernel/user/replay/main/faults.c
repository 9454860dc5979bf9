// SPDX-License-Identifier: MIT
#include "kernel/user/replay/main/faults.h"
#include "kernel/core/key.h"
#include "kernel/user/bpf.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/modes/exact/exact.h"
#include "kernel/user/replay/modes/exact/overlap.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/syscalls/settle.h"
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/user/replay/world/process/tasks.h"

#include <linux/audit.h>

void od_enter_fault(struct od_cpu *cpu)
{
	struct od_task *task = od_come_back();
	const struct od_step *step = od_next_step(task);
	siginfo_t info = cpu->trap;
	char did[96];

	if (od_take_access(task, cpu))
		return od_settle(task);
	od_arrive(task);
	od_reset_scratch();
	while (od_mutated() && step && step->family == OD_MEMORY)
		step = od_step_at(step->next);
	if (od_is_event(step, OD_EVENT_SIGNAL, info.si_signo) &&
	    od_arg_of(step, 0) == OD_SIGNAL_FAULT) {
		while (od_next_step(task) != step)
			od_delete_step(task->number);
		od_take_step(task);
		if (!od_mutated())
			info = *od_signal_of(step);
	} else if (od_mutated()) {
		od_control->counts.added++;
		task->faulted = true;
		step = NULL;
	} else if (!step) {
		od_park(task);
	} else {
		od_format(did, sizeof(did), "got signal %d for address 0x%lx at 0x%lx",
			  info.si_signo, (long)info.si_addr, (long)cpu->regs.rip);
		od_diverge(task, did);
	}
	task->step = step;
	od_act_on_signal(task, &info, OD_SIGNAL_FAULT, step);
	od_settle(task);
}
