// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/exact/exact.h"
#include "kernel/user/replay/align/fit.h"
#include "kernel/user/replay/modes/exact/events.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/modes/exact/check.h"
#include "kernel/user/replay/modes/exact/overlap.h"
#include "kernel/user/replay/modes/exact/run_ahead.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/fs/deferred.h"
#include "kernel/user/replay/world/process/order.h"
#include "kernel/user/replay/world/process/tasks.h"

static struct od_task *strand(struct od_task *owner, const struct od_step *head)
{
	(void)owner;
	/* Which task has found that is chance. */
	if (od_world->overlaps) {
		od_world->running = NULL;
		od_control->counts.matched = head->number;
	}
	od_end(OD_END_DIVERGED, "task %u has events left, but is not running", head->task);
}

static __u64 format_call(char *to, __u64 room, __u64 number, const __u64 *args)
{
	const struct od_row *row = od_row_of(number, args);
	__u64 size = od_format(to, room, "%s(", row->name);

	for (int i = 0; i < row->arg_count; i++)
		size += od_format(to + size, room - size,
				  args[i] + 4096 < 1 << 20 ? "%s%ld" : "%s0x%lx", i ? ", " : "",
				  (long)args[i]);
	return size + od_format(to + size, room - size, ")");
}

void od_diverge(struct od_task *task, const char *did)
{
	static const char *const kinds[] = { [OD_EVENT_SIGNAL] = "a signal",
					     [OD_EVENT_OWN] = "a handover",
					     [OD_EVENT_INSN] = "a read of the time stamp counter" };
	const struct od_step *step = od_next_step(task);
	char recorded[256] = "no more events";
	__u64 args[6];

	for (int i = 0; step && i < 6; i++)
		args[i] = od_arg_of(step, i);
	if (step && od_step_event(step)->kind == OD_EVENT_SYSCALL)
		format_call(recorded, sizeof(recorded), od_step_event(step)->number, args);
	else if (step)
		od_format(recorded, sizeof(recorded), "%s", kinds[od_step_event(step)->kind]);
	od_await_divergence(task);
	od_end(OD_END_DIVERGED, "task %u %s, where the recording has %s", task->number, did,
	       recorded);
}

/* Returns NULL if the call is the step's in every way, and otherwise what to say of it. */
static const char *compare_exactly(struct od_task *task, const struct od_step *step)
{
	const struct od_call *call = &task->call;
	const struct od_event *event = od_step_event(step);

	if (event->kind != OD_EVENT_SYSCALL)
		return "";
	/* An exec that succeeds is logged in one form. An older table may have had another row. */
	if (call->row->family != OD_EXEC || step->family != OD_EXEC) {
		if (event->number != od_min(call->number, 0xffffu) ||
		    (event->arg_count == call->row->arg_count &&
		     memcmp(od_event_args(event), call->args,
			    event->arg_count * sizeof(*call->args))))
			return "";
	}
	return od_fit_contents(task, step) == OD_FITS ? NULL
						      : " with other contents or another path";
}

static void check_event(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);
	const char *remark;
	char did[320];
	__u64 size;

	if (!step)
		od_park(task);
	if (od_facts->flags & OD_FACTS_CHECKED)
		od_check_memory(task, step);
	if (!task->call.row) {
		if (step->key != task->key)
			od_diverge(task, "read the time stamp counter");
		return;
	}
	remark = compare_exactly(task, step);
	if (!remark)
		return;
	size = od_format(did, sizeof(did), "called ");
	size += format_call(did + size, sizeof(did) - size, task->call.number, task->call.args);
	od_format(did + size, sizeof(did) - size, "%s", remark);
	od_diverge(task, did);
}

static void match(struct od_task *task)
{
	task->replaced = false;
	check_event(task);
	task->step = od_take_step(task);
}

static bool runs_ahead(const struct od_task *task, const struct od_step *step)
{
	return od_is_independent(task) && od_is_private(task, step);
}

/* These calls change nothing that an exact replay keeps. */
static bool answer_from_log(struct od_task *task)
{
	switch (task->call.row->family) {
	case OD_QUERY:
	case OD_CLOCK:
	case OD_TIMER:
	case OD_LIST:
	case OD_INSPECT:
	case OD_WATCH:
	case OD_POLL:
		od_answer_from(task, task->step);
		return true;
	}
	return false;
}

void od_enter_exact_mode(void)
{
	od_world->mode = (struct od_mode){
		.events = &od_exact_events,
		.choose = od_follow_order,
		.overrule = strand,
		.runs_ahead = runs_ahead,
		.reach = od_write_deferred,
		.match = match,
		.fit = od_fit_contents,
		.intercept = answer_from_log,
		.release = od_go_away,
		.fail = od_order_failure,
	};
}
