/* SPDX-License-Identifier: MIT */
/*
 * Matched appends to one file, such as the lines of a log, held back to be written together.
 *
 * Invariant: nothing can tell. They are written before any call that may reach that file, and
 * before the explorer hears anything.
 */
#ifndef OD_REPLAY_BASE_APPENDS_H
#define OD_REPLAY_BASE_APPENDS_H

#include "kernel/user/sys.h"

struct od_inode;

/* Returns false if the caller must write it, after those that were held. @fd must stay open. */
bool od_hold_append(const struct od_inode *file, int fd, const void *bytes, __u64 size);
/* The file that has some, or NULL. */
const struct od_inode *od_appended_file(void);
void od_write_appends(void);

#endif
