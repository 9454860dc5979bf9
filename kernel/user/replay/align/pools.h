/* SPDX-License-Identifier: MIT */
/* Tells a thread's wait for work from a wait for a lock, under mutation. */
#ifndef OD_REPLAY_ALIGN_POOLS_H
#define OD_REPLAY_ALIGN_POOLS_H

#include "kernel/user/replay/base/world.h"

/* Whether @step is a wait for work: one on a futex that does not look like a mutex. */
bool od_is_rest(const struct od_step *step);
/* Learns from the current event, once it is matched or added. */
void od_note_work(const struct od_task *task);
/* Whether the current call is a wait for work, other than after a wake that brought none. */
bool od_comes_to_rest(const struct od_task *task);
/* False if the current call and @step are known to be about different futexes. */
bool od_may_be_same_futex(const struct od_task *task, const struct od_step *step);

#endif
