/* SPDX-License-Identifier: MIT */
/*
 * A checkpoint's processes: an idle fork of each of the replay's, and perhaps a keeper.
 *
 * They are outside the process group of those that run. The forks share the one table of real
 * descriptors with those. A keeper has a table of its own, and so keeps what was open in it.
 */
#ifndef OD_REPLAY_CHECKPOINT_FORKS_H
#define OD_REPLAY_CHECKPOINT_FORKS_H

#include "kernel/user/sys.h"

/* It must lie in session memory, and starts as zeros. */
struct od_forks {
	__u32 serial; /* a futex: counts its orders */
	__u32 order;
	__u32 processes; /* 0 if there are none */
	__u32 keeper; /* its process id, or 0 */
};

void od_forks_setup(void);
/*
 * Returns the most memory that they can come to hold, or a negative errno. Returns again, with 0,
 * after each od_restore_forks, once all processes are back.
 */
long od_save_forks(struct od_forks *forks);
/* Returns false if no process is left for it. */
bool od_add_keeper(struct od_forks *forks);
/* No process of the program's may run any more, and the arena must be as it was. Does not wait. */
void od_restore_forks(struct od_forks *forks);
void od_drop_forks(struct od_forks *forks);
/* The memory that they hold now. */
__u64 od_weigh_forks(struct od_forks *forks);

#endif
