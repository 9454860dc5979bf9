/* SPDX-License-Identifier: MIT */
/* A thread's own registers and lists, and its exit. */
#ifndef OD_REPLAY_SYSCALLS_THREAD_H
#define OD_REPLAY_SYSCALLS_THREAD_H

#include "kernel/user/replay/base/world.h"

void od_replay_exit(struct od_task *task);
void od_replay_thread(struct od_task *task);

#endif
