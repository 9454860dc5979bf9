// SPDX-License-Identifier: MIT
/*
 * Where the replay's processes run.
 *
 * Waking a process on another, idle processor takes many times as long as on this one. So processes
 * that take turns share one processor. Where they may overlap, each is pinned only for as long as
 * it waits often.
 */
#include "kernel/user/replay/sched/processor.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/world.h"

#define MANY_WAITS 64 /* in one tick */
#define FEW_WAITS 16

struct processors {
	__u64 all[OD_PROCESSOR_WORDS], chosen[OD_PROCESSOR_WORDS];
};
OD_SHARED(struct processors, processors);

static volatile bool pinned;
static volatile __u32 waits;

static void choose(void)
{
	__u32 processor = ~0u;

	od_world->pinned = true;
	od_sys(sched_getaffinity, 0, sizeof(processors->all), processors->all);
	od_sys(getcpu, &processor);
	if (processor < sizeof(processors->chosen) * 8)
		processors->chosen[processor / 64] = 1ul << processor % 64;
}

__u64 od_all_processors(__u64 *words)
{
	long size = od_sys(sched_getaffinity, 0, sizeof(processors->all), words);

	if (od_world->pinned)
		memcpy(words, processors->all, sizeof(processors->all));
	return size > 0 ? (__u64)size : sizeof(processors->all);
}

void od_pin(void)
{
	if (!od_world->pinned)
		choose();
	else if (pinned)
		return;
	od_sys(sched_setaffinity, 0, sizeof(processors->chosen), processors->chosen);
	pinned = true;
}

void od_note_wait(void)
{
	if (od_world->overlaps && ++waits >= MANY_WAITS)
		od_pin();
}

void od_note_tick(void)
{
	if (od_world->overlaps && pinned && waits < FEW_WAITS)
		od_unpin();
	waits = 0;
}

void od_unpin(void)
{
	if (pinned)
		od_sys(sched_setaffinity, 0, sizeof(processors->all), processors->all);
	pinned = false;
	waits = 0;
}
