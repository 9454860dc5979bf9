/* SPDX-License-Identifier: MIT */
/* Which handler carries out a call. */
#ifndef OD_REPLAY_SYSCALLS_HANDLERS_H
#define OD_REPLAY_SYSCALLS_HANDLERS_H

#include "kernel/user/replay/base/world.h"

void od_dispatch(struct od_task *task);

#endif
