/* SPDX-License-Identifier: MIT */
/* Calls that only look at the file tree. */
#ifndef OD_REPLAY_SYSCALLS_METADATA_H
#define OD_REPLAY_SYSCALLS_METADATA_H

#include "kernel/user/replay/base/world.h"

/* Whether what @like, a step at another time, found at @node holds now too. */
bool od_holds_now(const struct od_step *like, struct od_node *node);
/* Makes the current call in the sandbox. */
void od_call_directly(struct od_task *task, int flags);
void od_replay_inspect(struct od_task *task);
void od_replay_directory(struct od_task *task);

#endif
