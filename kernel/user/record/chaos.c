// SPDX-License-Identifier: MIT
/*
 * Unfair scheduling, to bring rare races out. Most such races need one task to stall at a bad
 * moment while the others run on. So each task has a laziness, drawn anew now and then: the lazy
 * ones often stand back, for times that range over several orders of magnitude.
 */
#include "kernel/core/hash.h"
#include "kernel/user/record/turns.h"

#define SYNCS_PER_DRAW 64
#define SHORTEST_PAUSE (4 * OD_MICROSECOND)
#define NAP (100 * OD_MICROSECOND)
#define PAUSE_DOUBLINGS 11
#define SLICE_DOUBLINGS 7ul
#define HANDOVERS_PER_DOUBLING 64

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

/* Threads that compute would otherwise often be done before this one has begun. */
void od_chaos_stand_back(struct od_task *task, __u64 pause)
{
	for (__u64 now = od_now(), end = now + pause; now < end; now = od_now()) {
		struct timespec nap = od_timespec(od_min(end - now, NAP));

		od_sys(nanosleep, &nap);
		if (od_space.threaded && below(task, 2) &&
		    (od_lock_holder(&od_space.turn) || od_load(&od_space.turn.wanted)))
			return;
	}
}

__u64 od_chaos_slice(struct od_task *task, __u64 usual)
{
	/* A brief run gets short slices only, as threads on other cores would overlap it all. */
	__u64 choices =
		od_min(1 + od_space.turn.serial / HANDOVERS_PER_DOUBLING, SLICE_DOUBLINGS + 1);

	return usual >> SLICE_DOUBLINGS << below(task, choices);
}
