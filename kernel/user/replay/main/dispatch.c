// SPDX-License-Identifier: MIT
#include "kernel/user/replay/main/dispatch.h"
#include "kernel/core/hash.h"
#include "kernel/user/futex_pi.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/appends.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/main/restore.h"
#include "kernel/user/replay/modes/exact/overlap.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/syscalls/handlers.h"
#include "kernel/user/replay/syscalls/settle.h"
#include "kernel/user/replay/world/fs/saved_paths.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/arguments.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/handovers.h"
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/user/replay/world/rights/confinement.h"
#include "kernel/user/replay/world/rights/filters.h"
#include "kernel/user/replay/world/rights/rights.h"

/* Others may run before the call's turn comes, so what it sends is copied now. */
static void begin_call(struct od_task *task, __u64 number, const __u64 *args)
{
	struct od_call *call = &task->call;
	const __u64 *mask;

	od_reset_scratch();
	od_gather(call, number, args);
	task->entered = od_world->now;
	task->staged = 0;
	if (call->flow == OD_SENDS &&
	    !od_stage_sent(task, od_min(call->data.size, OD_MAX_STAGED_SEND)))
		call->unreadable = true;
	mask = call->row->family == OD_POLL || call->row->family == OD_SIGWAIT ? od_wait_mask(call)
									       : NULL;
	task->wait_mask = mask ? *mask & ~OD_UNBLOCKABLE : task->handling.mask;
	task->has_wait_mask = mask;
	task->wake = OD_WAKE_READY;
	od_identify_call(task);
}

static bool makes_progress(const struct od_call *call)
{
	int family = call->row->family;

	if (family == OD_READ || family == OD_POLL || family == OD_ACCEPT || family == OD_WAIT)
		return call->result > 0;
	return family == OD_WRITE || family == OD_OPEN || family == OD_CLONE;
}

/* Whether a receive with MSG_TRUNC leaves its buffer alone, as on TCP. */
static bool discards(const struct od_task *task)
{
	const struct od_socket *socket = task->objects[0] ? task->objects[0]->socket : NULL;

	return od_item_of(task->step, OD_ITEM_DISCARDED, 0) ||
	       (socket && socket->modelled &&
		od_trunc_discards(socket->domain, socket->type, 0, od_io_flags(&task->call)));
}

/* Other than by a path, which is seen to as it is resolved. */
static bool may_see_appends(const struct od_task *task)
{
	const struct od_object *first = task->objects[0], *second = task->objects[1];

	if (!task->step)
		return true;
	switch (task->call.row->family) {
	case OD_CLOCK:
	case OD_RANDOM:
	case OD_FUTEX:
	case OD_POLL:
	case OD_WATCH:
	case OD_ACCEPT:
	case OD_OPEN:
	case OD_WRITE:
		return false;
	case OD_INSPECT:
		first = od_object_at(task, task->call.args[0]);
		return first && first->inode == od_appended_file();
	case OD_READ:
	case OD_TRANSFER:
	case OD_CLOSE:
		return !first || first->inode == od_appended_file() ||
		       (second && second->inode == od_appended_file());
	}
	return true;
}

static long perform(struct od_task *task)
{
	const struct od_events *events = od_world->mode.events;
	struct od_call *call = &task->call;

	if (events->prepare)
		events->prepare(task);
	od_hold_objects(task);
	od_world->mode.match(task);
	if (od_appended_file() && may_see_appends(task))
		od_write_appends();
	if (call->flow == OD_RECEIVES && od_io_flags(call) & OD_MSG_TRUNC)
		call->data.discards = discards(task);
	od_draft_call(&task->draft, call);
	if (od_saving())
		od_save_paths(task);
	if (!od_confine_call(task)) {
		events->carry_out(task);
		od_note_confinement(task);
		if (od_world->mode.note)
			od_world->mode.note(task);
	}
	if (od_saving())
		od_follow_saved_paths(task);
	if (task->step && call->result != od_result_of(task->step))
		events->differs(task);
	if (!task->step && makes_progress(call))
		task->idle_calls = 0;
	od_drop_objects(task);
	od_complete(task);
	od_take_handovers(task);
	return od_scatter(call) ?: call->result;
}

static long perform_message(__u64 number, const __u64 *args)
{
	begin_call(od_world->running, number, args);
	return perform(od_world->running);
}

void od_make_call(struct od_task *task, __u64 number, const __u64 *args)
{
	begin_call(task, number, args);
	od_hold_objects(task);
	task->step = od_take_step(task);
	task->replaced = false;
	od_draft_call(&task->draft, &task->call);
	/* A program's call would leave these in its memory. */
	od_for_each_item(item, od_step_event(task->step))
		if (item->type == OD_ITEM_INPUT && item->slot < 6 &&
		    !od_input(&task->call, item->slot))
			od_draft_item(&task->draft, item->type, item->slot, od_item_data(item),
				      item->size);
	if (od_saving())
		od_save_paths(task);
	od_dispatch(task);
	if (task->call.result != od_result_of(task->step))
		od_end(OD_END_FAILED, "the snapshot cannot be restored: event %u, %s, gave %ld",
		       task->step->number, task->call.row->name, (long)task->call.result);
	od_drop_objects(task);
	od_complete(task);
}

static bool signal_comes_first(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	return step && od_step_event(step)->kind == OD_EVENT_SIGNAL &&
	       od_arg_of(step, 0) == OD_SIGNAL_BEFORE && od_arg_of(step, 2) == task->call.number;
}

void od_enter_call(struct od_cpu *cpu)
{
	struct od_task *task = od_come_back();
	__u64 number = cpu->regs.rax, args[6];
	enum od_futex_pi inherit;

	od_arrive(task);
	if (od_leave_startup(task))
		return;
	od_take_call_rights(task);
	od_call_args(&cpu->regs, args);
	/* The kernel host refuses such locks, as a kernel without them does. */
	inherit = od_facts->recorder == OD_RECORDER_KERNEL
			  ? OD_NOT_PI
			  : od_futex_pi_begin(&cpu->regs, args, task->own_tid);
	if (inherit == OD_PI_DONE)
		return;
	if (od_world->mode.events->rewrite)
		od_world->mode.events->rewrite(task, &number, args);
	if (task->confinement->filter)
		od_run_filters(task, &number, args);
	begin_call(task, number, args);
	if (signal_comes_first(task)) {
		od_restart_call(&cpu->regs, number);
		task->call.result = 0;
		od_take_signal(task);
	} else {
		long result = task->call.row->family == OD_BATCH
				      ? od_split_batch(&task->call, perform_message)
				      : perform(task);

		cpu->regs.rax = task->call.result = result;
		task->call.number = number;
		task->restarting = result == OD_RESTART && number != __NR_rt_sigreturn && !inherit;
		if (inherit)
			od_futex_pi_end(inherit, &cpu->regs);
	}
	od_settle(task);
}

bool od_on_unreachable(__u64 address)
{
	(void)address;
	return false;
}
