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

/* Whether the replay knows that entry better than a recorded read at another time does. */
bool od_is_kept_in_proc(const struct od_node *node);
/* Opens a path under /proc, /sys or /dev. Returns a descriptor or a negative errno. */
int od_open_special(const struct od_task *task, const struct od_node *node, int flags);
/* The path in the sandbox that is most like it. */
const char *od_sandbox_twin(const struct od_task *task, const struct od_node *node);
/* The sandbox gave @result for that twin. Lists it as an assumption or a guess. */
void od_judge_special(const struct od_task *task, const struct od_node *node, long result);
/* Returns false unless @node, which may be NULL, is an entry that the replay keeps. */
bool od_write_proc(const struct od_task *task, const struct od_node *node, const char *bytes,
		   __u64 size);
/* Where a link leads that only the replay knows, or NULL. */
const char *od_proc_link(const struct od_task *task, const struct od_node *node);
/* Returns a descriptor of a directory's entries, as OD_MSG_LISTING does, or 0 if that must. */
int od_list_proc(const struct od_task *task, const struct od_node *node);

#endif
