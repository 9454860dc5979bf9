/* SPDX-License-Identifier: MIT */
/* The entries of directories: the recorded ones, or the sandbox's and the supervisor's. */
#ifndef OD_REPLAY_SYSCALLS_LISTINGS_H
#define OD_REPLAY_SYSCALLS_LISTINGS_H

#include "kernel/user/replay/base/world.h"

/* Whether it is a directory with entries, be they only on today's machine. */
bool od_has_entries(struct od_node *node);
void od_replay_list(struct od_task *task);

#endif
