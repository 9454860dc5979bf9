/* SPDX-License-Identifier: MIT */
/* Finds the recorded step for what a changed program does. */
#ifndef OD_REPLAY_ALIGN_MATCH_H
#define OD_REPLAY_ALIGN_MATCH_H

#include "kernel/user/replay/base/world.h"

/* Finds the step for a changed program's current event, or adds the event. */
void od_align(struct od_task *task);

#endif
