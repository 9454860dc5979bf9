/* SPDX-License-Identifier: MIT */
/* Calls that send a signal, or wait for one. */
#ifndef OD_REPLAY_SYSCALLS_SIGNALS_H
#define OD_REPLAY_SYSCALLS_SIGNALS_H

#include "kernel/user/replay/base/world.h"

void od_replay_kill(struct od_task *task);
void od_replay_sigwait(struct od_task *task);

#endif
