// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/time/random.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/world.h"

struct spent {
	__u8 *bits; /* by the step's number */
};
OD_SHARED(struct spent, spent);

bool od_reuses_randomness(void)
{
	return od_mutated() && !od_world->mode.random;
}

bool od_is_spent(const struct od_step *step)
{
	return spent->bits && spent->bits[step->number / 8] & 1 << step->number % 8;
}

bool od_spend(const struct od_step *step)
{
	if (!od_reuses_randomness())
		return true;
	if (od_is_spent(step))
		return false;
	spent->bits = spent->bits ?: od_alloc(od_plan->step_count / 8 + 1);
	spent->bits[step->number / 8] |= 1 << step->number % 8;
	return true;
}

void od_fill_random(void *bytes, __u64 size)
{
	if (od_world->mode.random)
		return od_world->mode.random(bytes, size);
	if (size)
		od_assume("fresh randomness, from the recording's seed");
	for (__u64 at = 0; at < size; at += sizeof(__u64)) {
		__u64 word = od_random(&od_world->random);

		memcpy(bytes + at, &word, od_min(sizeof(word), size - at));
	}
}
