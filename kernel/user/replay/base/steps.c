// SPDX-License-Identifier: MIT
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/elf.h"
#include "kernel/user/maps.h"
#include "kernel/user/pages.h"
#include "kernel/user/snapshot.h"

#include <asm/hwcap2.h>
#include <linux/wait.h>

const struct od_plan *od_plan;

bool od_is_weightless(const struct od_step *step)
{
	const struct od_event *event = od_step_event(step);

	if (event->kind != OD_EVENT_SYSCALL)
		return event->kind != OD_EVENT_INSN;
	return step->family == OD_MEMORY || event->number == __NR_rt_sigreturn;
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

bool od_is_access(const struct od_step *step)
{
	return od_is_event(step, OD_EVENT_OWN, OD_OWN_ACCESS);
}

bool od_ends_stretch(const struct od_step *step)
{
	return od_is_access(step) || od_is_event(step, OD_EVENT_OWN, OD_OWN_CALL);
}

bool od_is_stop(const struct od_step *step)
{
	return od_is_event(step, OD_EVENT_OWN, OD_OWN_PAGES) ||
	       od_is_event(step, OD_EVENT_OWN, OD_OWN_STOP);
}
