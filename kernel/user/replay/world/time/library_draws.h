/* SPDX-License-Identifier: MIT */
/*
 * Random bytes that a library makes in the program, and that the recorded seed does not bring back.
 *
 * The explorer edits such a library to pass each buffer to getrandom, with OD_LIBRARY_DRAW for its
 * flags. A run of the original only overhears them. In the changed program's run, each task's draws
 * of one size then get those bytes, in order.
 */
#ifndef OD_REPLAY_TIME_LIBRARY_DRAWS_H
#define OD_REPLAY_TIME_LIBRARY_DRAWS_H

#include "kernel/user/replay/base/world.h"

bool od_is_library_draw(const struct od_call *call);
/* @bytes has room for the current call's, and gets them. */
void od_draw_for_library(struct od_task *task, void *bytes);

#endif
