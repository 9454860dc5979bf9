/* SPDX-License-Identifier: MIT */
/*
 * As much of ptrace as a leak checker needs: a helper in the same address space stops the program's
 * threads and reads their registers. They are stopped already, since the helper's calls are all
 * added, and an added call keeps the turn.
 */
#ifndef OD_REPLAY_SYSCALLS_TRACING_H
#define OD_REPLAY_SYSCALLS_TRACING_H

#include "kernel/user/replay/base/world.h"

/* Carries out the current call if it is one task's look at another's registers. */
bool od_replay_tracing(struct od_task *task);

#endif
