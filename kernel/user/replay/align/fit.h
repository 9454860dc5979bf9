/* SPDX-License-Identifier: MIT */
/* Compares what the program does with a recorded step, by meaning. */
#ifndef OD_REPLAY_ALIGN_FIT_H
#define OD_REPLAY_ALIGN_FIT_H

#include "kernel/user/replay/base/world.h"

/* How the current event compares with a step that has its key. */
enum od_fit od_fit(struct od_task *task, const struct od_step *step);
/* Likewise for the recorded program, whose call is known to have the step's arguments. */
enum od_fit od_fit_contents(struct od_task *task, const struct od_step *step);

#endif
