// SPDX-License-Identifier: MIT
/*
 * Decides which task runs.
 *
 * The recorded order rules while it can. An added call keeps the turn, so prints reorder nothing.
 * A task that blocks in an added call is run again as soon as it can go on. If the order reaches
 * it first, something must give:
 *
 *  - If it waits for the outside, its own steps are deleted, which releases their input.
 *    But if the recorded task did more than wait, this one may do so after its timeout. That
 *    comes first, unless it would overtake input. An answer that is owed gets a grace period.
 *  - Otherwise others run ahead of the order, earliest first, and get their input on time.
 *
 * When the log is used up, timeouts go on for a while. Then the replay has finished, unless every
 * task waits for another, or one still does where the recorded task went on.
 */
#include "kernel/user/replay/effects.h"
#include "kernel/user/replay/live.h"
#include "kernel/user/replay/overlap.h"
#include "kernel/user/replay/peers.h"
#include "kernel/user/replay/swaps.h"
#include "kernel/user/replay/waiters.h"

#define MAX_OVERTIME 1000 /* timeouts after the end of the log */
#define PATIENT_TIMEOUTS 3
#define MAX_IDLE_CALLS 200
/* How long a wait or a read of the clock is kept for a task that lags. */
#define STALE (100 * OD_MILLISECOND)

struct overtime {
	__u32 timeouts;
};
OD_SHARED(struct overtime, overtime);

static __u64 time_of(const struct od_step *step)
{
	return od_step_event(step)->time;
}

bool od_can_go_on(struct od_task *task)
{
	const struct od_wait *wait = &task->wait;

	if (wait->ready && wait->ready(task))
		task->wake = OD_WAKE_READY;
	else if (task->process->fate == OD_DOOMED && !od_has_steps(task->process))
		task->wake = OD_WAKE_SIGNAL;
	else if (!wait->deaf && od_find_pending(task, task->wait_mask, wait->outside))
		task->wake = OD_WAKE_SIGNAL;
	else
		return false;
	return true;
}

/* Of those that can go on, the one that the order wants first. */
static struct od_task *find_freed(void)
{
	struct od_task *found = NULL;

	if (!od_world->stirred)
		return NULL;
	for_each_task(task)
		if (task->state == OD_BLOCKED && od_can_go_on(task) &&
		    (!found ||
		     od_world->cursors[task->number] - 1 < od_world->cursors[found->number] - 1))
			found = task;
	od_world->stirred = found;
	return found;
}

static struct od_task *find_earliest_ordered(void)
{
	struct od_task *found = NULL;

	/* It may hold a lock that the recorded task did not, and then it alone need run ahead. */
	for_each_task(task)
		if (task->state == OD_ORDERED && task->detoured)
			return task;
	for_each_task(task)
		if (task->state == OD_ORDERED &&
		    (!found || od_next_step(task) < od_next_step(found)))
			found = task;
	return found;
}

/* Lets the first timeout by @limit happen. Returns false if there is none. */
static bool expire(__u64 limit, struct od_task **woken)
{
	__u64 first = od_fire_alarms(0);

	*woken = NULL;
	for_each_task(task)
		if (task->state == OD_BLOCKED && task->wait.deadline < first)
			first = (*woken = task)->wait.deadline;
	od_world->next_deadline = first;
	if (first == OD_NEVER || first > limit)
		return false;
	od_world->slept_until = od_max(od_world->slept_until, first);
	od_note_delay(first);
	od_world->now = od_max(od_world->now, first);
	if (*woken)
		(*woken)->wake = OD_WAKE_TIMEOUT;
	else
		od_fire_alarms(first);
	return true;
}

static __u64 describe_wait(char *to, __u64 room, const struct od_task *task)
{
	const struct od_wait *wait = &task->wait;
	__u64 size = od_format(to, room, "\nthread %u of process %u waits in %s for %s", task->tid,
			       task->process->pid, task->call.row ? task->call.row->name : "clone",
			       wait->what);

	if (wait->object)
		return size +
		       od_format(to + size, room - size, " %s", od_object_name(wait->object));
	if (task->call.row && task->call.row->family == OD_FUTEX)
		return size +
		       od_format(to + size, room - size, " at 0x%lx", (long)task->call.args[0]);
	return size;
}

bool od_starves(const struct od_task *task)
{
	return task->state == OD_BLOCKED && task->wait.overdue && !od_plan->truncated &&
	       !od_recorded_task(task->number)->killed;
}

static void __attribute__((noreturn)) finish(void)
{
	bool idles = false, starves = false;
	char text[4096] = "";
	__u64 size = 0;

	od_end_if_vanished(od_world->first_process);
	for_each_task(task) {
		idles |= task->state == OD_PARKED || task->wait.outside;
		starves |= od_starves(task);
		if (task->state == OD_BLOCKED)
			size += describe_wait(text + size, sizeof(text) - size, task);
	}
	if (!size || (idles && !starves)) {
		if (od_mutated()) {
			od_count_remains();
			od_mark_unclosed();
		}
		od_end(OD_END_FINISHED, "%s", "");
	}
	od_end(OD_END_STUCK, "%s:%s",
	       overtime->timeouts >= MAX_OVERTIME
		       ? "the log has ended, and the program only sleeps and waits"
		       : "deadlock: tasks wait for each other",
	       text);
}

/* Whether the recorded task, too, only waited or took input at @step. */
static bool is_passive(const struct od_step *step)
{
	return od_is_weightless(step) || step->flags & OD_STEP_INPUT || step->family == OD_POLL ||
	       step->family == OD_SLEEP || step->family == OD_CLOCK;
}

/* Whether the timeout of @owner, which waits for the outside, comes before the loss of @head. */
static bool awaits_timeout(const struct od_task *owner, const struct od_step *head)
{
	const struct od_step *input;

	if (owner->wait.deadline == OD_NEVER || is_passive(head) ||
	    owner->idle_calls > PATIENT_TIMEOUTS)
		return false;
	input = od_wanted_input();
	return !input || time_of(input) > owner->wait.deadline;
}

static bool is_stale(const struct od_step *step)
{
	return time_of(step) + STALE < od_world->now &&
	       (is_passive(step) || step->family == OD_FUTEX);
}

/* Until when the rest of the world goes on, before @head is deleted. */
static __u64 patience_for(const struct od_task *owner, const struct od_step *head)
{
	if (!owner->wait.outside)
		return is_stale(head) ? 0 : OD_NEVER;
	return awaits_timeout(owner, head) ? OD_NEVER : od_grace_for(head);
}

/* The input to release before @other runs ahead of the order, or NULL. @other may be NULL. */
static const struct od_step *find_overdue_input(const struct od_task *other)
{
	const struct od_step *input = od_wanted_input();
	const struct od_task *reader = input ? od_world->by_number[input->task] : NULL;

	if (!input || (other && od_next_step(other) < input) ||
	    (reader && reader->state == OD_ORDERED))
		return NULL;
	return input;
}

static struct od_task *drop_head(struct od_task *owner, __u64 limit)
{
	struct od_task *woken;

	if (expire(limit, &woken))
		return woken;
	owner->wait.overdue = !owner->wait.outside;
	od_delete_step(owner->number);
	return NULL;
}

/* Brings the time up to @step, and then runs @task, or deletes the step if that is NULL. */
static struct od_task *go_ahead(struct od_task *task, const struct od_step *step)
{
	struct od_task *woken;

	if (expire(time_of(step), &woken))
		return woken;
	od_world->now = od_max(od_world->now, time_of(step));
	if (!task)
		od_delete_step(step->task);
	return task;
}

/* The order has reached a step of @owner, which is blocked. Returns NULL after making progress. */
static struct od_task *give_way(struct od_task *owner, const struct od_step *head)
{
	__u64 patience = patience_for(owner, head);
	const struct od_step *input, *step;
	struct od_task *other;

	if (!patience)
		return drop_head(owner, time_of(head));
	if (od_grace_for(head) && od_rouse_woken())
		return NULL;
	other = find_earliest_ordered();
	input = find_overdue_input(other);
	if (input) {
		step = od_step_at(od_world->cursors[input->task]);
		if (!od_grace_for(step))
			return go_ahead(NULL, step);
		/* Only one answer is awaited at a time, and that is the earliest. */
		if (step != head)
			return drop_head(owner, time_of(head));
		patience = od_grace_for(head);
	}
	if (other && time_of(od_next_step(other)) <= patience)
		return go_ahead(other, od_next_step(other));
	if (owner->idle_calls >= MAX_IDLE_CALLS ||
	    (owner->wait.deadline == OD_NEVER && overtime->timeouts++ >= MAX_OVERTIME))
		patience = 0;
	return drop_head(owner, patience);
}

static void __attribute__((noreturn)) strand(const struct od_step *head)
{
	/* Which task has found that is chance. */
	if (od_world->overlaps) {
		od_world->running = NULL;
		od_board->counts.matched = head->number;
	}
	od_end(OD_END_DIVERGED, "task %u has events left, but is not running", head->task);
}

static struct od_task *try_choosing(void)
{
	const struct od_step *head = od_step_at(od_world->head);
	struct od_task *task = find_freed(), *owner;

	if (task)
		return task;
	if (!head) {
		if (od_board->flags & OD_REPLAY_LIVE && od_go_live())
			return NULL;
		if (overtime->timeouts++ >= MAX_OVERTIME || !expire(OD_NEVER, &task))
			finish();
		return task;
	}
	if (od_world->next_deadline <= time_of(head) && expire(time_of(head), &task))
		return task;
	owner = od_world->by_number[head->task];
	if (owner && owner->state == OD_ORDERED) {
		overtime->timeouts = 0;
		return owner;
	}
	if (owner && owner->state == OD_AWAY)
		return owner;
	if (!od_mutated())
		strand(head);
	if (owner && owner->state == OD_BLOCKED)
		return give_way(owner, head);
	od_delete_step(head->task);
	return NULL;
}

/* Returns NULL if the order waits for a task that is away. */
static struct od_task *choose(void)
{
	struct od_task *next;

	do
		next = od_world->live ? od_live_choose() : try_choosing();
	while (!next);
	if (next->state == OD_AWAY)
		return NULL;
	od_world->blocked -= next->state == OD_BLOCKED;
	next->state = OD_RUNNING;
	return next;
}

static void run_next(void)
{
	od_switch_to(choose());
}

void od_step_aside(struct od_task *task)
{
	task->state = OD_AWAY;
	od_hand_over(choose());
}

void od_run_others(void)
{
	run_next();
	__builtin_trap();
}

void od_await_step(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	if (od_position(step) != od_world->head || od_world->stirred ||
	    od_world->next_deadline <= time_of(step)) {
		task->state = OD_ORDERED;
		run_next();
	}
}

const struct od_step *od_take_step(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	if (od_position(step) == od_world->head || !od_is_independent(task) ||
	    !od_is_private(task, step))
		od_await_step(task);
	return od_take_due_step(task);
}

const struct od_step *od_take_due_step(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	if (od_world->overlaps && od_position(step) == od_world->head)
		od_write_deferred(step);
	od_pass_step(task->number);
	task->latest = od_position(step);
	task->waits = !step->next && od_item_of(step, OD_ITEM_WAITS, 0);
	return step;
}

enum od_wake od_wait_for(struct od_task *task, struct od_wait wait)
{
	task->wait = wait;
	if (!od_can_go_on(task)) {
		od_world->next_deadline = od_min(od_world->next_deadline, wait.deadline);
		od_world->blocked++;
		task->state = OD_BLOCKED;
		run_next();
	}
	if (task->process->fate == OD_DOOMED)
		od_end_if_vanished(task->process);
	if (task->wake == OD_WAKE_TIMEOUT)
		task->idle_calls++;
	return task->wake;
}

void od_idle(struct od_task *task)
{
	__u64 excess;

	if (od_world->live || ++task->idle_calls < MAX_IDLE_CALLS)
		return;
	excess = task->idle_calls - MAX_IDLE_CALLS;
	od_wait_for(task, (struct od_wait){ .deadline = od_world->now +
							od_min(1 + excess * excess / 16, 100000u) *
								OD_MICROSECOND,
					    .outside = task->call.row->family == OD_POLL ||
						       task->call.row->family == OD_READ ||
						       task->call.row->family == OD_ACCEPT,
					    .what = "time to pass" });
}

static bool is_spared(struct od_task *task)
{
	return task->process->fate == OD_SPARED;
}

void od_park(struct od_task *task)
{
	if (od_recorded_task(task->number)->shot)
		od_wait_for(task, (struct od_wait){ is_spared, OD_NEVER, .deaf = true,
						    .what = "SIGKILL" });
	if (task->process->fate == OD_SPARED || od_world->live)
		return;
	od_swap_note_parked(task);
	if (od_mutated() && od_is_call(task, OD_EXEC) && od_recorded_task(task->number)->killed)
		od_doubt("%s ran unrecorded, so what the change gives it cannot be compared",
			 (const char *)od_input(&task->call, task->call.number == __NR_execveat)
				 ?: "a program");
	if (!od_live_spares(task->process))
		od_end_if_vanished(task->process);
	task->state = OD_PARKED;
	run_next();
}
