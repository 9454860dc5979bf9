// SPDX-License-Identifier: MIT
/* Gives the replayer bugs. The size of a request for random bytes chooses one. */
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/assert.h"
#include "kernel/user/replay/base/world.h"

void __real_od_replay_random(struct od_task *task);

static void (*volatile nowhere)(void);

void __wrap_od_replay_random(struct od_task *task)
{
	__u64 size = task->call.args[1];
	volatile __u64 *block = od_alloc(64);

	od_free((void *)block, 64);
	od_assert(size != 1001);
	if (size == 1002)
		nowhere();
	if (size == 1003)
		*(volatile char *)nowhere = 0;
	if (size == 1004)
		block[3] = 0;
	__real_od_replay_random(task);
}
