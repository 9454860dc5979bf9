// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/time/pool.h"
#include "kernel/core/key.h"
#include "kernel/user/clone.h"
#include "kernel/user/replay/base/steps.h"

#include <asm/prctl.h>

void od_expire_pooled_times(const struct od_step *step)
{
	struct od_task *task = od_world->by_number[step->task];
	int kept = 0;

	if (!task || step->family != OD_POLL)
		return;
	for (int i = 0; i < OD_NEAR && task->pool[i]; i++) {
		__u32 position = task->pool[i];

		task->pool[i] = 0;
		if (od_step_at(position)->family == OD_RANDOM)
			task->pool[kept++] = position;
	}
}

void od_pool_step(struct od_task *task, const struct od_step *step)
{
	for (int i = 0; i < OD_NEAR; i++)
		if (!task->pool[i]) {
			task->pool[i] = od_position(step);
			return;
		}
	memmove(task->pool, task->pool + 1, sizeof(task->pool) - sizeof(*task->pool));
	task->pool[OD_NEAR - 1] = od_position(step);
}

const struct od_step *od_take_pooled(struct od_task *task)
{
	for (int i = 0; i < OD_NEAR && task->pool[i]; i++) {
		const struct od_step *step = od_step_at(task->pool[i]);

		if (step->key != task->key)
			continue;
		memmove(&task->pool[i], &task->pool[i + 1],
			(OD_NEAR - 1 - i) * sizeof(*task->pool));
		task->pool[OD_NEAR - 1] = 0;
		return step;
	}
	return NULL;
}
