// SPDX-License-Identifier: MIT
/* Which tasks run without the run token. See overlap.h. */
#include "kernel/user/replay/modes/exact/overlap.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/fs/deferred.h"

static struct od_task *away;

bool od_is_independent(const struct od_task *task)
{
	return od_world->overlaps && !task->space->entangled && task->space->tasks == 1;
}

void od_go_away(struct od_task *task)
{
	bool is_alone = od_world->tasks == task && !task->next;

	/* One with no steps left may be ended by another, so it stays. */
	if (is_alone || !od_is_independent(task) || !od_next_step(task))
		return;
	away = task;
	od_step_aside(task);
}

bool od_is_away(void)
{
	return away;
}

struct od_task *od_come_back(void)
{
	if (away) {
		od_take_run_token();
		od_world->running = away;
		away->state = OD_RUNNING;
		away = NULL;
	}
	return od_world->running;
}

void od_await_divergence(struct od_task *task)
{
	if (!od_is_independent(task) || !od_next_step(task))
		return;
	od_await_step(task);
	od_write_deferred(od_next_step(task));
}

void od_order_failure(void)
{
	struct od_task *task = od_world->running;
	const struct od_step *latest;

	if (!od_world->overlaps || away || !task || !od_is_own_space(task->space) ||
	    !task->latest || !od_world->head)
		return;
	latest = od_step_at(task->latest);
	/* It took that step early, so it goes back to wait for those before. */
	if (od_is_early(task)) {
		od_world->cursors[task->number] = task->latest;
		od_await_step(task);
		od_take_due_step(task);
	}
	/* How far the others have run ahead is chance. */
	od_control->counts.matched = latest->number + 1;
}
