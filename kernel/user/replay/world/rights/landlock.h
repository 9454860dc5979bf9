/* SPDX-License-Identifier: MIT */
/* Holds a program to its own Landlock rules: see landlock(7). A rule belongs to a path here. */
#ifndef OD_REPLAY_RIGHTS_LANDLOCK_H
#define OD_REPLAY_RIGHTS_LANDLOCK_H

#include "kernel/user/replay/base/world.h"

/* Follows the current call, which succeeded, if it makes or enforces rules. */
/* The errno for the current call, an added one of Landlock's own, or 0. */
long od_refuse_landlock(const struct od_task *task);
void od_note_landlock(struct od_task *task);
/* The errno that the task's rules give the current call, or 0. */
long od_try_landlock(struct od_task *task);

#endif
