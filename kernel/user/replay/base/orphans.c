// SPDX-License-Identifier: MIT
#include "kernel/user/replay/base/orphans.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/cursor.h"

struct orphan {
	struct orphan *next;
	__u32 number;
};

struct orphans {
	struct orphan *newest;
	__u32 count, tidy_count; /* now, and after the latest walk */
};
OD_SHARED(struct orphans, orphans);

static void forget_spent(void)
{
	for (struct orphan **link = &orphans->newest, *orphan; (orphan = *link);) {
		if (od_world->cursors[orphan->number] && !od_world->by_number[orphan->number]) {
			link = &orphan->next;
			continue;
		}
		*link = orphan->next;
		od_free(orphan, sizeof(*orphan));
		orphans->count--;
	}
	orphans->tidy_count = orphans->count;
}

void od_note_orphan(const struct od_step *step)
{
	const struct od_child *child =
		step->family == OD_CLONE ? od_bytes_of(step, OD_ITEM_CHILD, 0) : NULL;
	struct orphan *orphan;

	if (!child)
		return;
	if (orphans->count > 2 * orphans->tidy_count)
		forget_spent();
	orphan = od_new(struct orphan);
	*orphan = (struct orphan){ orphans->newest, child->task };
	orphans->newest = orphan;
	orphans->count++;
}

__u32 od_find_orphan(const struct od_task *parent, bool thread)
{
	const struct od_step *step = od_next_step(parent);
	__u32 found = 0;

	forget_spent();
	for (const struct orphan *orphan = orphans->newest; orphan; orphan = orphan->next) {
		const struct od_plan_task *task = od_recorded_task(orphan->number);

		if (task->parent == parent->number && (task->pid != task->tid) == thread &&
		    (!step || task->first < od_position(step)))
			found = orphan->number;
	}
	return found;
}
