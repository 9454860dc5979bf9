/* SPDX-License-Identifier: MIT */
/* Calls that change the file tree. They are made in the sandbox, and the inodes follow. */
#ifndef OD_REPLAY_SYSCALLS_MODIFY_H
#define OD_REPLAY_SYSCALLS_MODIFY_H

#include "kernel/user/replay/base/world.h"

/* Reports a change that the recorded run made, and the sandbox refused. */
void od_not_repeated(const struct od_call *call, const struct od_node *node, long error);
void od_replay_modify(struct od_task *task);
/* Gives that file a name such as "log.~1~", since its true one is not recorded. */
void od_rotate(struct od_node *node);

#endif
