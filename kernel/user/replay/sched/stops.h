/* SPDX-License-Identifier: MIT */
/* An exact replay skips to the state that a forced stop logged. */
#ifndef OD_REPLAY_SCHED_STOPS_H
#define OD_REPLAY_SCHED_STOPS_H

#include "kernel/user/replay/base/world.h"

void od_forget_stops(void);
/* What page @index of an OD_ITEM_PAGES holds, or NULL. The stops before it must be restored. */
const void *od_stopped_page(const struct od_item *item, __u64 index);
/* Takes the next step if it is part of a forced stop, and restores what it holds. */
bool od_restore_stop(struct od_task *task);

#endif
