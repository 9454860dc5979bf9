/* SPDX-License-Identifier: MIT */
/* New threads and processes. */
#ifndef OD_REPLAY_SYSCALLS_CLONE_H
#define OD_REPLAY_SYSCALLS_CLONE_H

#include "kernel/user/replay/base/world.h"

struct od_task *od_task_first(void);
void od_task_begin(void) __attribute__((noreturn));
void od_replay_clone(struct od_task *task);

#endif
