/* SPDX-License-Identifier: MIT */
/* Recorded tasks whose clone was deleted. An added task can stand for one. */
#ifndef OD_REPLAY_BASE_ORPHANS_H
#define OD_REPLAY_BASE_ORPHANS_H

#include "kernel/user/replay/base/world.h"

struct od_step;

/* No call will do what @step did, which may be anything. */
void od_note_orphan(const struct od_step *step);
/* The number of the oldest that @parent could be making now, or 0. */
__u32 od_find_orphan(const struct od_task *parent, bool thread);

#endif
