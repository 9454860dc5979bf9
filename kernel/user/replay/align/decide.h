/* SPDX-License-Identifier: MIT */
/* Has the explorer's search, or one of its rules, pick among the candidates for a call. */
#ifndef OD_REPLAY_ALIGN_DECIDE_H
#define OD_REPLAY_ALIGN_DECIDE_H

#include "kernel/user/replay/base/world.h"

/* Has the search, or one of its rules, decide. Returns 0 to add, or 1 + the candidate to take. */
__u32 od_choose(struct od_divergence *divergence);
/* Tells the search, once, that it should have decided otherwise. */
void od_regret(__u64 signature);
/* Picks a later step for an event that does not fit the next one. NULL adds the event. */
const struct od_step *od_decide(struct od_task *task);

#endif
