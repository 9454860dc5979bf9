/* SPDX-License-Identifier: MIT */
/*
 * Frozen forks of all of a replay's processes: the part of a checkpoint that the debugger's and the
 * search's have in common. Each of those saves what a fork does not copy in its own way.
 *
 * A frozen process is outside the process group of those that run. All of them share the one table
 * of real descriptors. A slot is a number below OD_FROZEN_SLOTS.
 */
#ifndef OD_REPLAY_FROZEN_H
#define OD_REPLAY_FROZEN_H

#include "kernel/user/replay/world.h"

#define OD_FROZEN_SLOTS 1024

/* frozen.c */
void od_frozen_setup(void);
/* Has every other process call @errand, one after the other. */
void od_run_elsewhere(void (*errand)(void));
/* These return once the processes have let go of the arena. */
void od_quit_elsewhere(void);
void od_quit_space(struct od_space *space);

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

/* advice.c */
/* Follows a memory call of the program's that has succeeded. */
void od_follow_advice(const struct od_call *call);
void od_forget_advice(void);
/* Lets a fork have all of the program's memory. Returns false if it cannot. */
bool od_suspend_advice(void);
void od_resume_advice(void);

/* shared.c: the contents of all processes' shared mappings. */
/* Copies them to private memory, at most @room bytes in all. Returns false if it cannot. */
bool od_copy_shared(__u64 room);
void od_put_shared_back(void);
void od_discard_shared(void);

/* backtrack.c */
/* The wait status of a process that has halted the run. */
#define OD_HALTED (86 << 8)

void od_backtrack_setup(void);
/* Whether the explorer may give directives. */
bool od_takes_directives(void);
/* Carries out a directive, in one of the program's processes. */
void od_obey(enum od_directive_type type);
/* In the first process: ends the run's others, and takes directives until a new run begins. */
void od_await_resumption(void);

#endif
