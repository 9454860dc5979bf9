// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/mutated/review.h"
#include "kernel/core/key.h"
#include "kernel/user/clone.h"
#include "kernel/user/replay/align/decide.h"
#include "kernel/user/replay/align/roles.h"
#include "kernel/user/replay/align/trades.h"
#include "kernel/user/replay/align/work.h"
#include "kernel/user/replay/modes/mutated/thread_order.h"
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/replay/syscalls/misses.h"
#include "kernel/user/replay/world/fs/deleted.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/io/departures.h"
#include "kernel/user/replay/world/io/grace.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/locks.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/effects.h"
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/user/replay/world/rights/confinement.h"
#include "kernel/user/replay/world/time/pool.h"

#include <asm/prctl.h>

void od_review(const struct od_step *step, bool matched)
{
	od_review_step(step, matched);
	od_expire_pooled_times(step);
	od_count_step(step);
	od_review_trades();
	od_check_step_order(step, matched);
	od_note_due(step, matched);
	if (step->family == OD_POLL)
		od_note_announcements(step);
}

static void deviate(__u32 number, bool changes)
{
	struct od_object *object = od_live_object(number);

	if (!object)
		return;
	object->diverged = true;
	if (changes)
		od_taint(object->node);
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

	od_miss_use(step);
	od_note_edit(task, family);
	if (step->flags & OD_STEP_INPUT && !od_is_contained(od_object(step->object)))
		od_touch(od_object(step->object), true);
	if (family == OD_SETTING && od_result_of(step) == -EAGAIN)
		od_miss_refused_lock(step);
	if (od_result_of(step) < 0)
		return;
	od_end_grace(step);
	if (task) {
		od_miss_confinement(task, step);
		od_miss_call(task, step);
	}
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
		od_regret(task->declined.signature);
	if (task && (family == OD_CLOCK || family == OD_RANDOM))
		od_pool_step(task, step);
}

void od_abandon(const struct od_step *step)
{
	struct od_task *task = od_world->by_number[step->task];
	int kind = od_step_event(step)->kind;

	if (kind == OD_EVENT_SYSCALL)
		leave_effects(task, step);
	else if (kind == OD_EVENT_SIGNAL)
		od_carry_signal(task, step);
	else if (kind == OD_EVENT_OWN)
		od_miss_access(step);
	else if (kind == OD_EVENT_INSN && task)
		od_pool_step(task, step);
}
