/* SPDX-License-Identifier: MIT */
/* Process ids, credentials and limits, which are the recorded ones and not the sandbox's. */
#ifndef OD_REPLAY_SYSCALLS_IDENTITY_H
#define OD_REPLAY_SYSCALLS_IDENTITY_H

#include "kernel/user/replay/base/world.h"

void od_replay_identity(struct od_task *task);

#endif
