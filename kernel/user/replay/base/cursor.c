// SPDX-License-Identifier: MIT
/*
 * Each task's place among its steps.
 *
 * Invariant: every step before a task's cursor has been matched or deleted exactly once, and the
 * head is the first step of all that has not.
 */
#include "kernel/user/replay/base/cursor.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/assert.h"
#include "kernel/user/replay/base/orphans.h"

#include <asm/prctl.h>

/* The plan is mapped, so what lies this far behind the head is given back, with the objects. */
#define KEPT_BEHIND (4ul << 20)

/* In positions. */
#define LINE 8
#define FETCHED (32 * LINE)

void od_forget_past(__u32 position)
{
	static __u64 forgotten;
	__u64 offset = position * 8ul;

	forgotten = od_min(forgotten, offset);
	if (offset < forgotten + 2 * KEPT_BEHIND)
		return;
	forgotten = od_page_down(offset - KEPT_BEHIND);
	od_sys(madvise, od_plan, forgotten, MADV_DONTNEED);
	od_sys(madvise, (char *)od_plan + od_page_down(od_plan->objects.offset),
	       od_plan->objects.count * sizeof(struct od_plan_object), MADV_DONTNEED);
}

static void advance(const struct od_step *step)
{
	__u32 head = od_world->head;

	od_assert(step && head && od_position(step) >= head);
	od_world->cursors[step->task] = step->next;
	if (od_position(step) != head)
		return;
	od_world->settled = od_step_event(step)->time;
	od_world->now = od_max(od_world->now, od_world->settled);
	do
		head += od_step_length(od_step_at(head));
	while (head < od_plan->end_step && od_is_done(head));
	od_world->head = head < od_plan->end_step ? head : 0;
	od_control->reached = od_world->head ? od_step_at(head)->number : od_plan->step_count;
	if (od_world->awaited_head && head > od_world->awaited_head) {
		od_world->awaited_head = 0;
		od_stir();
	}
	od_forget_past(head);
	/* The processor does not fetch ahead across pages, and the program has used its cache. */
	for (__u32 at = od_position(step), end = od_min(head, at + FETCHED); at < end; at += LINE)
		__builtin_prefetch(od_step_at(at + FETCHED));
}

void od_pass_step(__u32 number)
{
	const struct od_step *step = od_step_at(od_world->cursors[number]);

	advance(step);
	if (od_world->mode.review)
		od_world->mode.review(step, true);
	od_control->counts.matched += od_is_logged(step);
}

void od_delete_step(__u32 number)
{
	const struct od_step *step = od_step_at(od_world->cursors[number]);

	/* These are only the data of the stop that follows. */
	if (od_is_event(step, OD_EVENT_OWN, OD_OWN_PAGES))
		return od_pass_step(number);
	advance(step);
	od_world->mode.review(step, false);
	od_control->counts.deleted += od_is_logged(step);
	od_control->counts.weightless += od_is_weightless(step) && od_is_logged(step);
	od_note_orphan(step);
	od_world->mode.abandon(step);
}

void od_unmatch(struct od_task *task)
{
	const struct od_step *step = task->step;

	task->step = NULL;
	task->replaced = false;
	od_control->counts.matched--;
	od_control->counts.deleted++;
	od_control->counts.added++;
	od_note_orphan(step);
	od_world->mode.abandon(step);
}

bool od_has_steps(const struct od_process *process)
{
	for_each_thread(task, process)
		if (od_next_step(task) || (task->number && !od_recorded_task(task->number)->killed))
			return true;
	return false;
}
