/* SPDX-License-Identifier: MIT */
/* Which steps of an exact replay can be taken early, with the same outcome. See overlap.h. */
#ifndef OD_REPLAY_MODES_EXACT_RUN_AHEAD_H
#define OD_REPLAY_MODES_EXACT_RUN_AHEAD_H

#include "kernel/user/replay/base/world.h"

/* Whether an independent task may take @step, which is its next, before the order reaches it. */
bool od_is_private(const struct od_task *task, const struct od_step *step);

#endif
