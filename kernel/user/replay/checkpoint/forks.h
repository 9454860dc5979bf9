/* SPDX-License-Identifier: MIT */
/*
 * Frozen forks of all of a replay's processes: the part of a checkpoint that the debugger's and the
 * search's have in common. Each of those saves what a fork does not copy in its own way.
 *
 * A frozen process is outside the process group of those that run. All of them share the one table
 * of real descriptors. A slot is a number below OD_FROZEN_SLOTS.
 */
#ifndef OD_REPLAY_CHECKPOINT_FORKS_H
#define OD_REPLAY_CHECKPOINT_FORKS_H

#include "kernel/user/sys.h"

#define OD_FROZEN_SLOTS 1024

/* The wait status of a process that has halted the run. */
#define OD_HALTED (86 << 8)

void od_frozen_setup(void);
bool od_is_frozen(__u64 slot);
/*
 * Fills a free slot, and returns the most memory that it can come to hold, or a negative errno.
 * Returns again, with 0, after each od_thaw, once all processes are back.
 */
long od_freeze(__u64 slot);
/* No process of the program's may run any more, and the arena must be as it was. Does not wait. */
void od_thaw(__u64 slot);
void od_drop_frozen(__u64 slot);
/* The memory that it holds now. */
__u64 od_weigh_frozen(__u64 slot);

#endif
