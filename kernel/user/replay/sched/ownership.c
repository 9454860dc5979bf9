// SPDX-License-Identifier: MIT
/*
 * Replays how the kernel recorder handed over single pages.
 *
 * A task's rights changed only at its own events. So its next acquisition is its first access of
 * that kind to that page, and guarding that one page finds the place again.
 *
 * A changed program keeps the recorded order for as long as it makes those accesses. Once it has
 * passed a page by, its data may have moved. Acquisitions of that page are then taken before the
 * code that led to them, which is the nearest place that needs no address.
 */
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/maps.h"
#include "kernel/user/pages.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/queue.h"

enum {
	PAGE,
	WRITE,
	STACK,
	REGAINS
};

struct doubts {
	bool reported;
};
OD_SHARED(struct doubts, doubts);

static struct {
	const struct od_step *step; /* stays after the page is released */
	__u64 page; /* 0 if none is guarded */
	int protection;
} guard;

static struct od_page_table passed_by;

static __u64 page_of(const struct od_step *step)
{
	return od_page_down(od_arg_of(step, PAGE) % OD_USER_END);
}

/*
 * A changed program runs through the place of a forced stop. What comes after that is still a
 * first access, unless the task had the page before the stop.
 */
static const struct od_step *next_access(const struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	if (od_is_access(step))
		return step;
	while (od_mutated() && step && od_step_event(step)->kind == OD_EVENT_OWN &&
	       !od_ends_stretch(step))
		step = od_step_at(step->next);
	return od_is_access(step) && !od_arg_of(step, REGAINS) ? step : NULL;
}

void od_guard_page(struct od_task *task)
{
	const struct od_step *step = next_access(task);
	const struct od_mapping *mapping;

	if (!step)
		return;
	guard.step = step;
	mapping = od_maps_find(page_of(step));
	if (!mapping)
		return;
	guard.page = page_of(step);
	guard.protection = mapping->protection;
	if (od_sys(mprotect, guard.page, OD_PAGE,
		   od_arg_of(step, WRITE) ? guard.protection & ~PROT_WRITE : PROT_NONE))
		od_end(OD_END_FAILED, "the page of event %u could not be protected", step->number);
}

__u64 od_hidden_page(void)
{
	return guard.page && !od_arg_of(guard.step, WRITE) ? guard.page : 0;
}

void od_arrive(struct od_task *task)
{
	task->syncs++;
	if (guard.page)
		od_sys(mprotect, guard.page, OD_PAGE, guard.protection);
	guard.page = 0;
}

static void doubt_order(void)
{
	if (!doubts->reported)
		od_assume("tasks shared memory in other ways than recorded, so races may have been "
			  "reordered");
	doubts->reported = true;
}

static void save_own(struct od_task *task, enum od_own own, const __u64 *args, int count)
{
	struct od_draft draft;

	od_draft_start(&draft, OD_EVENT_OWN, own, args, count);
	od_save(task, &draft);
}

bool od_take_access(struct od_task *task, const struct od_cpu *cpu)
{
	const struct od_step *step = guard.step;
	__u64 args[] = { [PAGE] = guard.page, [STACK] = cpu->regs.rsp, [REGAINS] = true };

	if (!guard.page || cpu->trap.si_signo != SIGSEGV ||
	    od_page_down((__u64)cpu->trap.si_addr) != guard.page)
		return false;
	od_arrive(task);
	od_reset_scratch();
	/* Saved before the wait, since the code has run this far even if the wait never ends. */
	args[WRITE] = od_arg_of(step, WRITE);
	task->waits = true;
	save_own(task, OD_OWN_ACCESS, args, od_count(args));
	task->detoured = args[STACK] + OD_DETOUR_DEPTH < od_arg_of(step, STACK);
	do
		task->step = od_take_step(task);
	while (task->step != step);
	task->detoured = false;
	if (od_world->head && od_world->head < od_position(step))
		doubt_order();
	task->call.result = 0;
	return true;
}

void od_take_call_rights(struct od_task *task)
{
	while (!od_mutated() && od_is_event(od_next_step(task), OD_EVENT_OWN, OD_OWN_CALL)) {
		od_take_step(task);
		save_own(task, OD_OWN_CALL, NULL, 0);
	}
}

void od_save_death(struct od_task *task)
{
	__u64 list = task->exit_cleanup.robust_list;

	if (!list || od_peek_word(list) == list)
		return;
	task->waits = true;
	save_own(task, task->saved_waits ? OD_OWN_TURN : OD_OWN_CALL, NULL, 0);
}

void od_miss_access(const struct od_step *step)
{
	__u64 *entry;

	if (!od_is_access(step))
		return;
	doubt_order();
	entry = step == guard.step ? od_page_entry(&passed_by, page_of(step)) : NULL;
	if (entry)
		*entry = true;
}

bool od_is_lost_access(const struct od_step *step)
{
	const __u64 *entry;

	if (!passed_by.root || !od_is_access(step))
		return false;
	entry = od_page_entry(&passed_by, page_of(step));
	return entry && *entry;
}
