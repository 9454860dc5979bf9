// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/steady/random.h"
#include "kernel/core/hash.h"
#include "kernel/user/replay/base/arena.h"

/* Draws of one size are counted apart from the others, which serve other purposes as a rule. */
struct chance {
	__u64 seed;
	__u32 draws[257];
};
OD_SHARED(struct chance, chance);

void od_reseed(__u64 seed)
{
	*chance = (struct chance){ .seed = seed };
}

void od_steady_random(void *bytes, __u64 size)
{
	__u64 state = od_mix(od_mix(od_facts->seed, chance->seed),
			     size << 32 | chance->draws[size % od_count(chance->draws)]++);

	for (__u64 at = 0; at < size; at += sizeof(__u64)) {
		__u64 word = od_random(&state);

		memcpy(bytes + at, &word, od_min(sizeof(word), size - at));
	}
}
