/* SPDX-License-Identifier: MIT */
/*
 * What /proc tells a changed program about itself. The sandbox's own would describe the replayer,
 * under other process ids.
 */
#ifndef OD_REPLAY_FS_PROCFS_H
#define OD_REPLAY_FS_PROCFS_H

#include "kernel/user/replay/base/world.h"

/* Where exec left this address space's arguments and environment, one after the other. */
extern struct od_strings {
	const char *arguments, *environment, *end;
} od_strings;

/* These return 0 for a path that is none of theirs. */
/* Returns a descriptor with its contents, or a negative errno. */
int od_open_proc(const struct od_task *task, const struct od_node *node);
/* Returns a descriptor of a directory's entries, as OD_MSG_LISTING does. */
int od_list_proc(const struct od_task *task, const struct od_node *node);

#endif
