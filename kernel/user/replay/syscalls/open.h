/* SPDX-License-Identifier: MIT */
/* Opens paths. A file that the recording answers for is opened in the sandbox only if need be. */
#ifndef OD_REPLAY_SYSCALLS_OPEN_H
#define OD_REPLAY_SYSCALLS_OPEN_H

#include "kernel/user/replay/base/world.h"

void od_replay_open(struct od_task *task);

#endif
