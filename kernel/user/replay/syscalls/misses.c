// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/misses.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/syscalls/signals.h"
#include "kernel/user/replay/syscalls/timers.h"
#include "kernel/user/replay/syscalls/traits.h"
#include "kernel/user/replay/syscalls/wait.h"
#include "kernel/user/replay/world/io/inotify.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/signalfd.h"
#include "kernel/user/replay/world/process/signals.h"

static void miss_group(struct od_process *process, __u32 pid)
{
	struct od_process *member = pid ? od_find_process(pid) : NULL;

	process->own_identity = true;
	if (member)
		member->own_identity = true;
}

void od_miss_call(struct od_task *task, const struct od_step *step)
{
	int number = od_step_event(step)->number;

	if (task->state == OD_ENDED)
		return;
	if (step->family == OD_KILL || number == __NR_rt_sigtimedwait || number == __NR_signalfd4)
		od_depart_signalfds();
	if (step->family == OD_MODIFY || step->family == OD_WRITE || step->family == OD_OPEN ||
	    step->family == OD_TRANSFER || step->family == OD_SETTING)
		od_miss_file_change();
	if (step->family == OD_TIMER)
		od_miss_timer(task, step);
	else if (step->family == OD_WAIT)
		od_miss_wait(step);
	else if (step->family == OD_SETTING)
		od_miss_trait(task, step);
	else if (step->family == OD_READ && step->flags & OD_STEP_INPUT)
		od_miss_signalfd_read(task, step);
	else if (number == __NR_rt_sigtimedwait)
		od_carry_awaited(task, od_awaited_at(task, step));
	else if (number == __NR_setsid || number == __NR_setpgid)
		miss_group(task->process, od_arg_of(step, 0));
}
