/* SPDX-License-Identifier: MIT */
/*
 * Notes a plain file, a directory or a missing name, without waiting for the drain. See postbox.h.
 *
 * The task looks at the name and copies the file by itself, so nothing that happens later can spoil
 * the note. It needs only the drain's number for the directory, which comes with the answer about
 * any other name in it, or from the post of that directory.
 */
#ifndef OD_RECORD_POSTS_H
#define OD_RECORD_POSTS_H

#include "kernel/user/record/task.h"

struct od_posted_directory {
	__u32 number; /* 0 if the name is of none */
	__u32 identity;
};

/*
 * Returns false if the drain must be asked. For a file that is about to be opened, the post is left
 * to od_post_opened.
 */
bool od_post_path(struct od_task *task, __u32 directory, int base, const char *path, __u32 flags,
		  struct od_posted_directory *posted);
/* Follows every open. @status is NULL if it failed. Returns the id of the contents, or 0. */
__u32 od_post_opened(struct od_task *task, int fd, const struct stat *status);

#endif
