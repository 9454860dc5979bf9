/* SPDX-License-Identifier: MIT */
/* Has the drain note the paths that a saved replay reaches. */
#ifndef OD_REPLAY_FS_SAVED_PATHS_H
#define OD_REPLAY_FS_SAVED_PATHS_H

#include "kernel/user/replay/base/world.h"

void od_save_path(struct od_task *task, const struct od_node *base, const char *path, __u32 flags);
void od_save_paths(struct od_task *task);
/* Follows the call whose paths were saved. */
void od_follow_saved_paths(const struct od_task *task);

#endif
