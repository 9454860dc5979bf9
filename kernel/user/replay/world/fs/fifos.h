/* SPDX-License-Identifier: MIT */
/*
 * Opens of a FIFO that the recording does not have. All its readers share one end of a pipe, and
 * all its writers the other.
 */
#ifndef OD_REPLAY_FS_FIFOS_H
#define OD_REPLAY_FS_FIFOS_H

#include "kernel/user/replay/base/world.h"

struct od_inode;

/* Waits for the other end as Linux would. Returns 0 or a negative errno. */
long od_open_fifo(struct od_task *task, struct od_inode *inode, int flags,
		  struct od_object **opened);

#endif
