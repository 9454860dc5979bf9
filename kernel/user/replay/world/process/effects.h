/* SPDX-License-Identifier: MIT */
/*
 * What a changed program does to the world that is neither bytes nor files: crashes, the ends of
 * daemons, signals to outside processes, and calls whose effect the replay does not model.
 *
 * Each counts 1 when the changed program does it, and -1 when the recording does, whether or not
 * the two were matched. So only a real surplus is left in the control block.
 */
#ifndef OD_REPLAY_PROCESS_EFFECTS_H
#define OD_REPLAY_PROCESS_EFFECTS_H

#include "kernel/user/replay/base/world.h"

/* Whom an OD_KILL is for, as kill spells it, if that is outside the replay. Otherwise 0. */
int od_outside_target(const struct od_call *call, const struct od_process *sender,
		      const struct od_object *pidfd);
/* @step, of a changed replay, has been matched or deleted. */
void od_count_step(const struct od_step *step);
/* The current call has been carried out. */
void od_count_call(struct od_task *task);
/* @process is about to end with @status, which is as wait gives it. */
void od_count_ending(const struct od_process *process, int status, bool as_recorded);
/* At the end of the replay: counts the daemons that never ended, and doubts surplus calls. */
void od_count_remains(void);

#endif
