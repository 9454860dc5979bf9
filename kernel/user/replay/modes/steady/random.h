/* SPDX-License-Identifier: MIT */
/* Random bytes that depend on the latest input, and not on what was drawn before it. */
#ifndef OD_REPLAY_MODES_STEADY_RANDOM_H
#define OD_REPLAY_MODES_STEADY_RANDOM_H

#include "kernel/user/replay/base/world.h"

void od_reseed(__u64 seed);
void od_steady_random(void *bytes, __u64 size);

#endif
