// SPDX-License-Identifier: MIT
/*
 * Unfair scheduling, to bring rare races out. Most such races need one task to stall at a bad
 * moment while the others run on. So each task has a laziness, drawn anew now and then: the lazy
 * ones often stand back, for times that range over several orders of magnitude.
 */
#include "kernel/core/hash.h"
#include "kernel/user/record/task.h"

#define SYNCS_PER_DRAW 64
#define SHORTEST_PAUSE (4 * OD_MICROSECOND)
#define PAUSE_DOUBLINGS 11

enum laziness {
	UNDRAWN,
	EAGER,
	RESTLESS,
	LAZY
};

static __u64 below(struct od_task *task, __u64 limit)
{
	return od_random(&task->random) % limit;
}

__u64 od_chaos_pause(struct od_task *task)
{
	/* A long run keeps going at a useful speed, since pauses grow rarer in it. */
	__u64 rarity = 1 + task->syncs / 256;

	if (!task->laziness || !below(task, SYNCS_PER_DRAW))
		task->laziness = EAGER + below(task, LAZY);
	if (task->laziness == EAGER || below(task, od_min(rarity, 256u) * 2))
		return 0;
	if (task->laziness == RESTLESS)
		return SHORTEST_PAUSE;
	return SHORTEST_PAUSE << below(task, PAUSE_DOUBLINGS);
}

__u64 od_chaos_slice(struct od_task *task, __u64 usual)
{
	return usual >> below(task, 8);
}
