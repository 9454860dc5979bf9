/* SPDX-License-Identifier: MIT */
/* Futexes. */
#ifndef OD_REPLAY_PROCESS_FUTEX_H
#define OD_REPLAY_PROCESS_FUTEX_H

#include "kernel/user/replay/base/world.h"

void od_wake_one(__u64 address);
void od_replay_futex(struct od_task *task);

#endif
