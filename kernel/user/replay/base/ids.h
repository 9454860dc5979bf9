/* SPDX-License-Identifier: MIT */
/* What a process id or a thread id names. */
#ifndef OD_REPLAY_BASE_IDS_H
#define OD_REPLAY_BASE_IDS_H

#include "kernel/user/replay/base/world.h"

/* NULL once it has ended. */
struct od_task *od_find_task(__u32 tid);
/* Whether no process outside the replay can have it. */
bool od_is_own_id(int id);
/* The errno for an @id that names nothing in the replay. It is a guess if the outside may have it.
 */
long od_no_such_process(int id);

#endif
