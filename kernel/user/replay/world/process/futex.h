/* SPDX-License-Identifier: MIT */
/* Futexes. */
#ifndef OD_REPLAY_PROCESS_FUTEX_H
#define OD_REPLAY_PROCESS_FUTEX_H

#include "kernel/user/replay/base/world.h"

bool od_is_futex_wait(int operation);
/* Puts the task in the queue of the futex that it waits on. Returns an errno if it need not wait.
 */
long od_join_futex(struct od_task *task);
void od_wake_one(__u64 address);
void od_replay_futex(struct od_task *task);

#endif
