// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/time/library_draws.h"
#include "kernel/core/host.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/spool.h"
#include "kernel/user/replay/world/time/random.h"

struct taken {
	__u32 *counts; /* of each od_draws */
};
OD_SHARED(struct taken, taken);

bool od_is_library_draw(const struct od_call *call)
{
	return call->number == __NR_getrandom && call->args[2] == OD_LIBRARY_DRAW;
}

static const void *take(__u32 task, __u32 size)
{
	const struct od_draws *all = (const void *)((char *)od_control + od_control->draws);
	__u32 low = 0, high = od_control->draw_count;

	while (low < high) {
		__u32 middle = (low + high) / 2;

		if (all[middle].task != task ? all[middle].task < task : all[middle].size < size)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == od_control->draw_count || all[low].task != task || all[low].size != size)
		return NULL;
	taken->counts = taken->counts ?: od_alloc(od_control->draw_count * sizeof(__u32));
	if (taken->counts[low] == all[low].count)
		return NULL;
	return (char *)all + all[low].offset + (__u64)size * taken->counts[low]++;
}

void od_draw_for_library(struct od_task *task, void *bytes)
{
	__u32 size = task->call.data.size;
	const void *overheard = od_reuses_randomness() ? take(task->number, size) : NULL;

	if (overheard)
		memcpy(bytes, overheard, size);
	else if (od_control->flags & OD_REPLAY_OVERHEAR &&
		 !od_peek(bytes, task->call.args[0], size))
		od_spool((struct od_spooled){ OD_SPOOL_DRAW, size, task->number, 0, 0 }, bytes);
	else
		od_fill_random(bytes, size);
}
