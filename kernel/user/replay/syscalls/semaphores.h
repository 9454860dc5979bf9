/* SPDX-License-Identifier: MIT */
/* System V objects. A matched semop is noted, so that an added one can wait for real. */
#ifndef OD_REPLAY_SYSCALLS_SEMAPHORES_H
#define OD_REPLAY_SYSCALLS_SEMAPHORES_H

#include "kernel/user/replay/base/world.h"

void od_replay_sysv(struct od_task *task);

#endif
