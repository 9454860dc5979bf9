// SPDX-License-Identifier: MIT
#include "kernel/user/replay/align/match.h"
#include "kernel/user/replay/align/decide.h"
#include "kernel/user/replay/align/fit.h"
#include "kernel/user/replay/align/passages.h"
#include "kernel/user/replay/align/roles.h"
#include "kernel/user/replay/align/trades.h"
#include "kernel/user/replay/align/waits.h"
#include "kernel/user/replay/align/work.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/sched/stops.h"
#include "kernel/user/replay/syscalls/poll.h"
#include "kernel/user/replay/syscalls/sockets.h"
#include "kernel/user/replay/world/io/reads.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/tasks.h"
#include "kernel/user/replay/world/time/library_draws.h"

static bool is_weightless(const struct od_call *call)
{
	return call->row && (call->row->family == OD_MEMORY || call->number == __NR_rt_sigreturn ||
			     od_is_library_draw(call));
}

/* The step that fits, if only weightless ones come before it. */
static const struct od_step *find_at_hand(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);
	bool weightless = is_weightless(&task->call);

	for (int i = 0; step; step = od_step_at(step->next), i++) {
		if (step->key == task->key && od_fit(task, step) == OD_FITS)
			return step;
		if (od_ends_stretch(step))
			continue;
		/* A memory call must not push a signal or a handover out of its place. */
		if (!od_is_weightless(step) || od_is_short_of(task, step) ||
		    (weightless && (i >= OD_NEAR || od_step_event(step)->kind != OD_EVENT_SYSCALL)))
			break;
	}
	return NULL;
}

/* Whether input that the log is already past waits for this call. */
static bool has_backlog(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	int family = task->call.row ? task->call.row->family : OD_UNKNOWN;
	const struct od_step *next;

	if (family == OD_POLL)
		return od_poll_backlog(task);
	if ((family != OD_READ && family != OD_ACCEPT) || !object)
		return false;
	if (!od_is_inside(object))
		return object->ready_unrecorded && od_has_input(object);
	next = find_at_hand(task);
	return object->diverged && od_holds_input(object) && (!next || od_result_of(next) <= 0);
}

/* What a task would have done after it was killed, or after the log was cut, is not known. */
static bool is_cut_off(const struct od_task *task)
{
	const struct od_plan_task *recorded = od_recorded_task(task->number);

	return task->number && !od_next_step(task) && !recorded->ends &&
	       (recorded->killed || od_plan->truncated) && (!task->streak || task->last_words) &&
	       task->process->fate != OD_SPARED;
}

/* A changed runtime may have a hand-over to finish, which threads with steps left wait for. */
static bool may_trail_memory_calls(const struct od_task *task)
{
	return od_control->counts.added && is_weightless(&task->call) &&
	       od_has_steps(task->process);
}

static bool only_reads(const struct od_task *task)
{
	const struct od_object *object = task->objects[0];

	if (od_is_call(task, OD_OPEN))
		return od_find_arg(task->call.row, OD_ARG_CHANGED_PATH, 0) < 0;
	return object && object->kind == OD_OBJECT_FILE;
}

/*
 * A program that fails just after its last recorded event must be seen to. So a task that is cut
 * off may still report an error and die, and finish an output that it cuts into other writes.
 */
static bool may_be_last_words(const struct od_task *task)
{
	const struct od_object *object = task->objects[0];
	const struct od_call *call = &task->call;

	if (!call->row || od_recorded_task(task->number)->shot)
		return false;
	switch (call->row->family) {
	case OD_WRITE:
		return object && od_is_planned(object) && !od_is_inside(object) &&
		       (object->number == OD_STDERR ||
			od_output_of(object)->size <
				od_recorded_object(object->number)->output_size);
	case OD_KILL:
		return call->args[0] == task->process->pid || call->args[0] == task->tid;
	case OD_EXIT:
		return call->number == __NR_exit_group && call->args[0];
	case OD_OPEN:
	case OD_READ:
	case OD_SEEK:
	case OD_CLOSE:
		return only_reads(task);
	}
	return call->row->flags & OD_PRIVATE || call->row->family == OD_INSPECT;
}

/* Reading on is no loop, however long the file is. */
static bool is_new_loop(const struct od_task *task)
{
	const struct od_plan_key *key = od_find_key(task->key);
	const struct od_step *last = od_step_at(od_recorded_task(task->number)->last);
	bool repeats = false;

	for (int i = 0; i < OD_FEW; i++)
		repeats |= task->added_keys[i] == task->key;
	return repeats && last && !od_is_call(task, OD_READ) &&
	       (!key || od_time_of(od_step_at(key->last)) + OD_SOON < od_time_of(last));
}

static const struct od_step *find_step(struct od_task *task)
{
	const struct od_step *step;

	if (task->strays || has_backlog(task))
		return NULL;
	if (is_cut_off(task) && may_be_last_words(task)) {
		if (task->last_words++ < OD_BUSY)
			return NULL;
		if (is_new_loop(task))
			od_doubt(
				"the program is in a loop that it was not in when the log was cut");
	}
	if (is_cut_off(task) && !may_trail_memory_calls(task))
		od_park(task);
	if (od_is_parallel() && task->call.row && od_is_chore(task->call.row->family))
		return od_find_chore(task);
	step = find_at_hand(task);
	if (!step && od_is_parallel())
		step = od_find_work(task, task);
	if (!step && !is_weightless(&task->call))
		step = od_decide(task);
	return step && od_is_call(task, OD_CLONE) ? od_cast(task, step) : step;
}

static void add(struct od_task *task)
{
	od_control->counts.added++;
	if (is_weightless(&task->call)) {
		od_control->counts.weightless++;
		return;
	}
	od_review_addition(task);
	task->streak++;
	/* Now and then it lets others run: it may be polling their memory. */
	task->waits = task->streak % OD_LOST == 0 &&
		      (task->streak >= OD_SPINNING || (task->number && !od_next_step(task)));
	memmove(task->added_keys + 1, task->added_keys,
		sizeof(task->added_keys) - sizeof(*task->added_keys));
	task->added_keys[0] = task->key;
}

/* Deletes the steps before @step, and waits for it. Returns false if the call cannot wait. */
static bool take(struct od_task *task, const struct od_step *step)
{
	bool replaces = od_fit(task, step) != OD_FITS;

	if (step != od_next_step(task) && od_poll_has_news(task, step))
		return false;
	while (od_next_step(task) != step)
		if (od_is_event(od_next_step(task), OD_EVENT_OWN, OD_OWN_CALL))
			od_pass_step(task->number);
		else
			od_delete_step(task->number);
	if (!od_await_match(task))
		return false;
	od_take_due_step(task);
	task->replaced = replaces;
	if (!is_weightless(&task->call))
		task->streak = task->timeouts = task->outwaited = task->idle_calls = task->spins =
			0;
	return true;
}

void od_align(struct od_task *task)
{
	const struct od_step *step;
	bool is_taken;

	task->replaced = false;
	if (od_is_call(task, OD_WRITE))
		od_pair_sender(task);
	if (od_is_parallel())
		od_trade_logs(task);
	od_assign_value(task);
	do {
		task->traded = false;
		task->step = step = find_step(task);
		is_taken = step && take(task, step);
	} while (task->traded);
	if (!is_taken) {
		task->step = NULL;
		add(task);
	}
	if (od_is_parallel())
		od_follow_work(task);
	od_follow_passage(task);
}
