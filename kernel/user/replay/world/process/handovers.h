/* SPDX-License-Identifier: MIT */
/* Takes the steps at which a recorded task got its turn. */
#ifndef OD_REPLAY_PROCESS_HANDOVERS_H
#define OD_REPLAY_PROCESS_HANDOVERS_H

#include "kernel/user/replay/base/world.h"

/* Takes the handovers that come before the task's code can run. */
void od_take_handovers(struct od_task *task);

#endif
