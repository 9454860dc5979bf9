// SPDX-License-Identifier: MIT
/*
 * Each task's place among its steps.
 *
 * Invariant: every step before a task's cursor has been matched or deleted exactly once, and the
 * head is the first step of all that has not.
 */
#include "kernel/user/replay/effects.h"
#include "kernel/user/replay/confinement.h"
#include "kernel/user/replay/roles.h"
#include "kernel/user/replay/sockets.h"
#include "kernel/user/replay/waiters.h"

/* The plan is mapped, so what lies this far behind the head is given back, with the objects. */
#define KEPT_BEHIND (4ul << 20)

bool od_is_weightless(const struct od_step *step)
{
	const struct od_event *event = od_step_event(step);

	if (event->kind != OD_EVENT_SYSCALL)
		return event->kind != OD_EVENT_INSN;
	return step->family == OD_MEMORY || event->number == __NR_rt_sigreturn;
}

static void forget_past(__u64 offset)
{
	static __u64 forgotten;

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

	od_world->cursors[step->task] = step->next;
	if (od_position(step) != head)
		return;
	od_world->now = od_max(od_world->now, od_step_event(step)->time);
	do
		head += od_step_length(od_step_at(head));
	while (head < od_plan->end_step && od_is_done(head));
	od_world->head = head < od_plan->end_step ? head : 0;
	od_board->reached = od_world->head ? od_step_at(head)->number : od_plan->step_count;
	forget_past(head * 8ul);
}

/* A time from before a wait for readiness is no answer for a read of the clock after it. */
static void expire_pooled_times(const struct od_step *step)
{
	struct od_task *task = od_world->by_number[step->task];
	int kept = 0;

	if (!task || step->family != OD_POLL)
		return;
	for (int i = 0; i < OD_POOL && task->pool[i]; i++) {
		__u32 position = task->pool[i];

		task->pool[i] = 0;
		if (od_step_at(position)->family == OD_RANDOM)
			task->pool[kept++] = position;
	}
}

static void review(const struct od_step *step, bool matched)
{
	od_review_step(step, matched);
	expire_pooled_times(step);
	od_count_step(step);
	od_note_due(step, matched);
	if (step->family == OD_POLL)
		od_note_announcements(step);
}

void od_pass_step(__u32 number)
{
	const struct od_step *step = od_step_at(od_world->cursors[number]);

	advance(step);
	if (od_mutated())
		review(step, true);
	od_board->counts.matched++;
}

static void pool(struct od_task *task, const struct od_step *step)
{
	for (int i = 0; i < OD_POOL; i++)
		if (!task->pool[i]) {
			task->pool[i] = od_position(step);
			return;
		}
	memmove(task->pool, task->pool + 1, sizeof(task->pool) - sizeof(*task->pool));
	task->pool[OD_POOL - 1] = od_position(step);
}

const struct od_step *od_take_pooled(struct od_task *task)
{
	for (int i = 0; i < OD_POOL && task->pool[i]; i++) {
		const struct od_step *step = od_step_at(task->pool[i]);

		if (step->key != task->key)
			continue;
		memmove(&task->pool[i], &task->pool[i + 1],
			(OD_POOL - 1 - i) * sizeof(*task->pool));
		task->pool[OD_POOL - 1] = 0;
		return step;
	}
	return NULL;
}

static void deviate(__u32 number, bool changes)
{
	struct od_object *object = od_live_object(number);

	if (!object)
		return;
	object->deviant = true;
	if (changes)
		od_taint(object->node);
	if (changes && object->peer)
		object->peer->deviant = true;
	if (od_is_inside(object))
		od_touch(object, true);
}

static void miss_setting(const struct od_step *step)
{
	struct od_object *object = od_live_object(step->object);

	if (!object || !object->users)
		return;
	if (object->node)
		od_miss_lock(object, step);
	if (!object->socket)
		return;
	object->socket->altered = true;
	if (od_step_event(step)->number == __NR_setsockopt)
		od_miss_option(object, step);
}

static void spare(struct od_process *process)
{
	if (process && !process->fate)
		process->fate = OD_SPARED;
	od_stir();
}

static void leave_effects(struct od_task *task, const struct od_step *step)
{
	int family = step->family;

	if (step->flags & OD_STEP_INPUT)
		od_touch(od_object(step->object), true);
	if (family == OD_SETTING && od_result_of(step) == -EAGAIN)
		od_miss_refused_lock(step);
	if (od_result_of(step) < 0)
		return;
	od_end_grace(step);
	if (task)
		od_miss_confinement(task, step);
	for (__u32 i = 0; family == OD_POLL && i < step->link_count; i++)
		od_miss_readiness(&od_step_links(step)[i]);
	if (family == OD_SETTING || family == OD_CLOSE)
		miss_setting(step);
	if (family == OD_READ || family == OD_SEEK || family == OD_TRANSFER)
		deviate(step->object, false);
	if (family == OD_WRITE || family == OD_MODIFY || family == OD_TRANSFER)
		deviate(family == OD_TRANSFER ? step->second : step->object, true);
	if (family == OD_OPEN || family == OD_MODIFY || family == OD_SETTING ||
	    family == OD_DIRECTORY)
		od_taint_deleted(task, step);
	if (od_is_event(step, OD_EVENT_SYSCALL, __NR_kill) && od_arg_of(step, 1) == SIGKILL)
		spare(od_find_process(od_arg_of(step, 0)));
	if (task && task->declined.step == od_position(step))
		od_regret(task->declined.situation);
	if (task && (family == OD_CLOCK || family == OD_RANDOM))
		pool(task, step);
}

void od_delete_step(__u32 number)
{
	const struct od_step *step = od_step_at(od_world->cursors[number]);
	struct od_task *task = od_world->by_number[number];
	int kind = od_step_event(step)->kind;

	/* These are only the data of the stop that follows. */
	if (od_is_event(step, OD_EVENT_OWN, OD_OWN_PAGES))
		return od_pass_step(number);
	advance(step);
	review(step, false);
	od_board->counts.deleted++;
	od_board->counts.weightless += od_is_weightless(step);
	if (kind == OD_EVENT_SYSCALL)
		leave_effects(task, step);
	else if (kind == OD_EVENT_SIGNAL)
		od_carry_signal(task, step);
	else if (kind == OD_EVENT_OWN)
		od_miss_access(step);
	else if (kind == OD_EVENT_INSN && task)
		pool(task, step);
}

void od_unmatch(struct od_task *task)
{
	const struct od_step *step = task->step;

	task->step = NULL;
	task->replaced = false;
	od_board->counts.matched--;
	od_board->counts.deleted++;
	od_board->counts.added++;
	leave_effects(task, step);
}

void od_call_of(const struct od_step *step, struct od_call *call)
{
	call->number = od_step_event(step)->number;
	call->has_input = 0;
	for (int i = 0; i < 6; i++)
		call->args[i] = od_arg_of(step, i);
	call->row = od_row_of(call->number, call->args);
	od_for_each_item(item, od_step_event(step)) {
		if (item->type != OD_ITEM_INPUT || item->slot >= call->row->arg_count)
			continue;
		call->inputs[item->slot] =
			(struct od_bytes){ (void *)od_item_data(item), item->size };
		call->has_input |= 1 << item->slot;
	}
}

const struct od_plan_key *od_find_key(__u32 key)
{
	const struct od_plan_key *keys = od_section_of(struct od_plan_key, keys);
	__u64 mask = od_plan->keys.count - 1;

	for (__u64 i = key & mask; keys[i].key; i = (i + 1) & mask)
		if (keys[i].key == key)
			return &keys[i];
	return NULL;
}

const struct od_step *od_like_step(struct od_task *task)
{
	const struct od_plan_key *key = od_find_key(task->key);
	const struct od_step *step =
		key ? od_step_at(od_is_done(key->last) ? key->last : key->first) : NULL;

	if (od_item_of(step, OD_ITEM_FILTERED, 0))
		return NULL;
	return step && od_fit(task, step) != OD_MISFIT ? step : NULL;
}
