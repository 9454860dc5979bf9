/* SPDX-License-Identifier: MIT */
/* Resolves a path as a task would, and logs what it passes on the way. */
#ifndef OD_DRAIN_WALK_H
#define OD_DRAIN_WALK_H

#include <linux/types.h>
#include <stdbool.h>

/* From now on, paths are logged as seen from the task's root, not from the drain's. */
void walk_name_from_task_root(void);

/*
 * Serves OD_ASK_PATH. @root is the task's root directory, and @base is where a relative @path
 * starts. Returns whether the path led to an original directory whose entries can be logged.
 */
bool walk_path(int root, int base, const char *path, __u32 flags);

/* The tree_number() of the directory that had the last name of that path, or 0. */
__u32 walk_last_directory(void);

#endif
