/* SPDX-License-Identifier: MIT */
/*
 * What /sys tells a changed program, where the recording does not. The sandbox has none, so the
 * supervisor reads this machine's.
 */
#ifndef OD_REPLAY_FS_SYSFS_H
#define OD_REPLAY_FS_SYSFS_H

#include "kernel/abi/questions.h"
#include "kernel/user/replay/base/world.h"

bool od_is_in_sysfs(const struct od_node *node);
/* If nothing is there, or may be known, the mode is 0 and there is an error. */
struct od_kernel_file od_read_sysfs(const struct od_node *node, bool follows,
				    struct od_bytes *contents);
/* Returns a descriptor or a negative errno. */
int od_open_sysfs(const struct od_node *node, int flags);

#endif
