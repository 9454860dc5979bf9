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

/*
 * Logs an absolute path that is in use at a snapshot, in the next log. A regular file there gets
 * the contents @file, or none. It @changes if the program can write to it with no further request.
 */
void walk_note(int root, const char *path, __u32 file, bool changes);

/*
 * The tree_number() of the directory that had the last name of walk_path's path, or 0. With windows
 * it is always 0, so that tasks post nothing: a post is for one tree.
 */
__u32 walk_last_directory(void);

#endif
