/* SPDX-License-Identifier: MIT */
/*
 * A checkpoint's copy of the open files that have no name, which forks go on sharing: the arena,
 * the control block, memfds, and what the program has removed. The explorer saves those with names.
 */
#ifndef OD_REPLAY_CHECKPOINT_FILES_H
#define OD_REPLAY_CHECKPOINT_FILES_H

#include "kernel/abi/control.h"
#include "kernel/user/sys.h"

#define OD_FIRST_REAL_FD (OD_FD_DRAIN + 1)

struct od_copies {
	int fd; /* the file in memory that holds them all */
	__u32 count;
	__u64 size;
	int limit; /* all real descriptors were below this, unless the files are declared */
};

void od_files_setup(void);

/*
 * Files are found in /proc, unless some are declared. Who declares them promises that they stay
 * open, that they hold all that the processes share, and that no other descriptor need go back.
 */
void od_declare_file(int fd);
bool od_files_are_declared(void);

/* Returns 0, -EFBIG if they hold more than @room bytes, or another negative errno. */
int od_save_files(struct od_copies *copies, __u64 room);
/*
 * Each must have the descriptor that it had. Only what differs is written, so a private mapping
 * of a file that has not changed keeps its pages. A file that was declared since is emptied.
 */
bool od_restore_files(const struct od_copies *copies);

#endif
