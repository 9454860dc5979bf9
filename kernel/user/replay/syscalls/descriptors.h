/* SPDX-License-Identifier: MIT */
/* Calls that make, copy and close descriptors without naming a path. */
#ifndef OD_REPLAY_SYSCALLS_DESCRIPTORS_H
#define OD_REPLAY_SYSCALLS_DESCRIPTORS_H

#include "kernel/user/replay/base/world.h"

void od_replay_create(struct od_task *task);
void od_replay_pair(struct od_task *task);
void od_replay_duplicate(struct od_task *task);
void od_replay_close(struct od_task *task);
void od_replay_flags(struct od_task *task);

#endif
