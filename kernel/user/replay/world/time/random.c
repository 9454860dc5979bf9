// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/time/random.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/world.h"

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
