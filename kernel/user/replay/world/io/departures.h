/* SPDX-License-Identifier: MIT */
/* Finds the calls that make an object diverge from its recorded use. See inside.h. */
#ifndef OD_REPLAY_IO_DEPARTURES_H
#define OD_REPLAY_IO_DEPARTURES_H

#include "kernel/user/replay/base/world.h"

struct od_step;

/* The current call of a changed program has been matched or added, and is about to be made. */
void od_note_use(struct od_task *task);
/* @step, a call, was deleted. */
void od_miss_use(const struct od_step *step);

#endif
