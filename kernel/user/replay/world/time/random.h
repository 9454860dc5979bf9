/* SPDX-License-Identifier: MIT */
/* Randomness that the recording does not hold. */
#ifndef OD_REPLAY_TIME_RANDOM_H
#define OD_REPLAY_TIME_RANDOM_H

#include "kernel/user/sys.h"

void od_fill_random(void *bytes, __u64 size);

#endif
