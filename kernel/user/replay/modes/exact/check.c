// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/exact/check.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/modes/exact/overlap.h"
#include "kernel/user/snapshot.h"

void od_check_memory(struct od_task *task, const struct od_step *step)
{
	static const char *const kinds[] = { [OD_EVENT_SIGNAL] = "a signal",
					     [OD_EVENT_OWN] = "a handover",
					     [OD_EVENT_INSN] = "rdtsc" };
	const struct od_memory *recorded = od_bytes_of(step, OD_ITEM_MEMORY, 0);
	char place[64] = "", cause[96] = "";
	struct od_memory memory;
	struct od_call last;
	__u64 page;

	/* A call that a snapshot makes again was first reached before that. */
	if (!recorded || od_restores(task->step))
		return;
	memory = od_sum_memory();
	if (!memcmp(&memory, recorded, sizeof(memory)))
		return;
	page = od_find_changed_page(&memory, recorded);
	if (page)
		od_format(place, sizeof(place), " in the page at 0x%lx", (long)page);
	if (task->step) {
		od_call_of(task->step, &last);
		od_format(cause, sizeof(cause), ", after its event %u (%s)", task->step->number,
			  kinds[od_step_event(task->step)->kind] ?: last.row->name);
	}
	od_await_divergence(task);
	od_end(OD_END_DIVERGED, "task %u's memory differs from the recording's%s%s", task->number,
	       place, cause);
}
