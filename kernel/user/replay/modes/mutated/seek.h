/* SPDX-License-Identifier: MIT */
/*
 * Runs a changed program up to the place of a forced stop: see kernel/abi/place.h.
 *
 * The counts go on through added calls. The task is stopped where the witness has had its value as
 * often as recorded, or else at the recorded arrival, or else after many more ticks than that took.
 */
#ifndef OD_REPLAY_MODES_MUTATED_SEEK_H
#define OD_REPLAY_MODES_MUTATED_SEEK_H

#include "kernel/user/replay/base/world.h"

enum od_seek {
	OD_SEEK_NONE, /* the task is to run its code as usual */
	OD_SEEK_CALL, /* it has come to a system call */
	OD_SEEK_STOP,
};

/* Runs the task's code, if its next steps are a stop that has a place. */
enum od_seek od_seek(struct od_task *task);
/* Whether it is surely at that place. */
bool od_is_at_place(const struct od_task *task);

#endif
