// SPDX-License-Identifier: MIT
#include "kernel/user/replay/sched/rotation.h"
#include "kernel/user/replay/sched/queue.h"

struct od_task *od_next_in_rotation(__u64 *deadline)
{
	struct od_task *last = od_world->running;
	struct od_task *first = (last->state == OD_ENDED ? NULL : last->next) ?: od_world->tasks;
	struct od_task *task = first;

	while (task) {
		if (od_world->stirred && od_can_go_on(task))
			return task;
		if (task->wait.deadline <= od_world->now) {
			task->wake = OD_WAKE_TIMEOUT;
			return task;
		}
		*deadline = od_min(*deadline, task->wait.deadline);
		task = task->next ?: od_world->tasks;
		if (task == first)
			break;
	}
	od_world->stirred = false;
	return NULL;
}

bool od_any_can_go_on(void)
{
	if (!od_world->stirred)
		return false;
	for_each_task(task)
		if (od_can_go_on(task))
			return true;
	od_world->stirred = false;
	return false;
}

void od_yield(struct od_task *task)
{
	od_wait_for(task, (struct od_wait){ .deadline = 0, .deaf = true, .what = "its turn" });
	task->wake = OD_WAKE_READY;
}
