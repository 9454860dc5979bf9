// SPDX-License-Identifier: MIT
/* Decides which moments are hits. */
#include "kernel/user/debug/debug.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/steps.h"

OD_SHARED(struct od_clock, clock);

struct od_clock *od_clock(void)
{
	return clock;
}

void od_moments_setup(void)
{
	clock->tasks = od_alloc((od_plan->tasks.count + 1) * sizeof(*clock->tasks));
}

static struct od_task_clock *own_clock(void)
{
	return &clock->tasks[od_world->running->number];
}

const struct od_process *od_focus(void)
{
	const struct od_task *task = od_world->by_number[od_debug->orders.focus];

	return task ? task->process : NULL;
}

bool od_in_focus(void)
{
	return !od_debug->orders.focus || od_focus() == od_world->running->process;
}

const struct od_mark *od_mark_at(__u64 pc)
{
	__u32 low = 0, high = od_debug->orders.mark_count;

	while (low < high) {
		const struct od_mark *mark = &od_debug->marks[(low + high) / 2];

		if (mark->address == pc)
			return mark;
		if (mark->address < pc)
			low = (low + high) / 2 + 1;
		else
			high = (low + high) / 2;
	}
	return NULL;
}

static struct od_moment now(void)
{
	return (struct od_moment){ clock->tick, od_cpu()->regs.rip };
}

/* A guarded page or a forced stop makes one instruction begin twice. The second does not count. */
static bool is_repeated(struct od_moment moment)
{
	return own_clock()->repeated.tick == moment.tick && own_clock()->repeated.pc == moment.pc;
}

void od_begin_stretch(void)
{
	struct od_task_clock *own = own_clock();

	clock->tick++;
	if (own->interrupted == od_cpu()->regs.rip)
		own->repeated = now();
	own->interrupted = 0;
}

void od_remember(__u64 pc)
{
	struct od_moment moment = { clock->tick, pc };

	if (!is_repeated(moment))
		own_clock()->previous = moment;
	if (od_in_focus())
		clock->previous = moment;
}

static void note(struct od_moment moment)
{
	if (od_debug->note_count == od_count(od_debug->notes))
		od_flush_notes();
	od_debug->notes[od_debug->note_count++] = moment;
}

static bool is_stepping(void)
{
	const struct od_orders *orders = &od_debug->orders;

	return orders->flags & OD_RUN_STEP &&
	       (!orders->thread || orders->thread == od_world->running->tid);
}

__u64 od_events_done(void)
{
	return od_world->head ? od_step_at(od_world->head)->number : od_plan->step_count;
}

/* Hits of the moment itself, as against a change that led up to it. */
static struct od_hit hit_at(struct od_moment moment, int signal, bool after_exec)
{
	const struct od_orders *orders = &od_debug->orders;
	struct od_hit hit = { moment, OD_NO_HALT, od_world->running->tid, signal };
	const struct od_mark *mark = signal || is_repeated(moment) ? NULL : od_mark_at(moment.pc);

	if (mark && mark->flags & OD_NOTED && !od_debug->fresh)
		note(moment);
	if (after_exec && orders->flags & OD_RUN_EXECS)
		hit.reason = OD_AT_EXEC;
	else if (signal && (orders->signals & OD_SIGNAL_BIT(signal) || is_stepping()))
		hit.reason = OD_AT_SIGNAL;
	else if (mark && mark->flags & OD_BREAKS && od_may_break(mark->conditions))
		hit.reason = OD_AT_BREAKPOINT;
	else if (is_stepping() && !is_repeated(moment) &&
		 moment.pc - orders->low >= orders->high - orders->low)
		hit.reason = OD_AT_STEP;
	else if (orders->event != OD_NEVER && od_events_done() >= orders->event)
		hit.reason = OD_AT_EVENT;
	return hit;
}

/*
 * A run takes the hits after its start, up to and with its limit. A scan is for going backwards,
 * so it takes the start, but of the limit only the change that led up to it.
 */
static struct od_hit judge(int signal, bool after_exec)
{
	struct od_hit none = { now(), OD_NO_HALT, od_world->running->tid, 0 }, hit, change = none;
	bool at_limit = !od_is_before(none.moment, od_debug->orders.until);

	none.reason = at_limit ? OD_AT_LIMIT : OD_NO_HALT;
	if (!od_in_focus()) {
		if (od_focus() && od_focus()->ended)
			none.reason = OD_AT_END;
		return none;
	}
	if (!od_debug->halt.first.tick)
		od_debug->halt.first = none.moment;
	if (od_debug->orders.watched_count && (change.detail = od_watch_check()))
		change.reason = OD_AT_WATCHPOINT;
	hit = hit_at(none.moment, signal, after_exec);
	if (!od_ordered(OD_RUN_SCAN))
		return od_debug->fresh		  ? none
		       : hit.reason == OD_AT_EXEC ? hit
		       : change.reason		  ? change
		       : hit.reason		  ? hit
						  : none;
	if (hit.reason && !at_limit)
		od_debug->halt.found = hit;
	else if (change.reason)
		od_debug->halt.found = change;
	return none;
}

static bool reach(int signal, bool after_exec)
{
	bool halted = false;

	for (struct od_hit hit; (hit = judge(signal, after_exec)).reason; halted = true)
		od_halt(hit.reason, hit.detail);
	od_debug->fresh = false;
	return halted;
}

bool od_reach(bool after_exec)
{
	bool halted = reach(0, after_exec);

	od_remember(od_cpu()->regs.rip);
	return halted;
}

/* It has a tick to itself, and is no instruction of its thread's. */
void od_reach_signal(int signal)
{
	clock->tick++;
	own_clock()->interrupted = 0;
	reach(signal, false);
	if (od_in_focus())
		clock->previous = now();
}
