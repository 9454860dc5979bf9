/* SPDX-License-Identifier: MIT */
/* Takes the steps at which a recorded task got its turn. */
#ifndef OD_REPLAY_PROCESS_HANDOVERS_H
#define OD_REPLAY_PROCESS_HANDOVERS_H

#include "kernel/user/replay/base/world.h"

/* Takes the handovers that come before the task's code can run. */
void od_take_handovers(struct od_task *task);
/*
 * A wait that lets others run for a moment. If the recorded task @starved, it never got its turn.
 * A changed program may yet need it, but first its process has the time to end as recorded.
 */
struct od_wait od_turn_wait(const struct od_task *task, bool starved);

#endif
