// SPDX-License-Identifier: MIT
#include "kernel/user/replay/base/ids.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/steps.h"

#define PID_MAX_LIMIT (4 << 20)

struct od_task *od_find_task(__u32 tid)
{
	if (od_world->running->tid == tid)
		return od_world->running;
	for_each_task(task)
		if (task->tid == tid)
			return task;
	return NULL;
}

bool od_is_own_id(int id)
{
	if (id <= 0 || id >= PID_MAX_LIMIT || od_find_process(id) ||
	    ((__u32)id > od_plan->last_pid && (__u32)id <= od_world->last_pid))
		return true;
	for (__u32 number = 1; number < od_plan->tasks.count; number++)
		if (od_recorded_task(number)->tid == (__u32)id)
			return true;
	return false;
}

long od_no_such_process(int id)
{
	if (!od_is_own_id(id))
		od_guess("%s found no process %d, which is not in the recording",
			 od_world->running->call.row->name, id);
	return -ESRCH;
}
