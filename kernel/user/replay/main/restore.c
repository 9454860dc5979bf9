// SPDX-License-Identifier: MIT
#include "kernel/user/replay/main/restore.h"

#include <linux/mman.h>

#include "kernel/user/maps.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/main/dispatch.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/sched/stops.h"
#include "kernel/user/replay/syscalls/settle.h"

/* The program's memory is not there yet, so the call's pointers lead into the replayer's. */
static void restore_call(struct od_task *task, const struct od_step *step)
{
	static char rooms[6][OD_PATH_MAX];
	struct od_call call;

	od_call_of(step, &call);
	for (int i = 0; i < call.row->arg_count; i++) {
		if (!od_input(&call, i) && (call.row->args[i].type < OD_ARG_PATH || !call.args[i]))
			continue;
		call.args[i] = (__u64)memset(rooms[i], 0, sizeof(*rooms));
		if (od_input(&call, i))
			memcpy(rooms[i], od_input(&call, i),
			       od_min(call.inputs[i].size, sizeof(*rooms) - 1));
	}
	od_make_call(task, call.number, call.args);
}

static void fill(const struct od_step *step, const struct od_pages *pages)
{
	for (__u64 i = 0; i < pages->count; i++) {
		__u64 address = pages->address + i * OD_PAGE;
		const struct od_mapping *mapping = od_maps_find(address);
		bool is_closed = mapping && (mapping->protection & OD_READ_WRITE) != OD_READ_WRITE;

		if (is_closed)
			od_sys(mprotect, address, OD_PAGE, OD_READ_WRITE);
		if (!mapping || od_poke(address, (const char *)(pages + 1) + i * OD_PAGE, OD_PAGE))
			od_end(OD_END_FAILED, "the memory of event %u has no place at 0x%lx",
			       step->number, (long)address);
		if (is_closed)
			od_sys(mprotect, address, OD_PAGE, mapping->protection);
	}
}

static void restore_state(struct od_task *task, const struct od_step *step)
{
	task->step = od_take_step(task);
	task->replaced = false;
	task->call.row = NULL;
	od_draft_start(&task->draft, OD_EVENT_OWN, od_step_event(step)->number, NULL, 0);
	od_for_each_item(item, od_step_event(step)) {
		if (item->type == OD_ITEM_PAGES && item->slot)
			fill(step, od_item_data(item));
		else if (item->type == OD_ITEM_REGISTERS)
			od_restore_registers(item);
		else
			continue;
		od_draft_item(&task->draft, item->type, item->slot, od_item_data(item), item->size);
	}
	if (od_is_event(step, OD_EVENT_OWN, OD_OWN_RESUME))
		od_world->now = od_max(od_world->now, od_facts->monotonic);
	od_complete(task);
}

void od_restore(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	od_reset_scratch();
	if (od_step_event(step)->kind == OD_EVENT_SYSCALL)
		restore_call(task, step);
	else
		restore_state(task, step);
	task->call.result = 0;
}

bool od_leave_startup(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	if (od_mutated() || !od_is_event(step, OD_EVENT_OWN, OD_OWN_CALL) ||
	    !od_restores(od_step_at(step->next)))
		return false;
	od_take_call_rights(task);
	task->call.result = 0;
	od_settle(task);
	return true;
}
