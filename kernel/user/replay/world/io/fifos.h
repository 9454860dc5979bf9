/* SPDX-License-Identifier: MIT */
/* FIFOs that a change opens. They are pipes, once both ends have met. */
#ifndef OD_REPLAY_IO_FIFOS_H
#define OD_REPLAY_IO_FIFOS_H

#include "kernel/user/replay/base/world.h"

struct od_inode;

/* Waits for the other end, as Linux does. Returns 0 or a negative errno. */
long od_open_fifo(struct od_task *task, struct od_inode *inode, int flags,
		  struct od_object **opened);

#endif
