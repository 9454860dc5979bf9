/* SPDX-License-Identifier: MIT */
/* Sets of processors. Each is named by a number that can be kept as a trait, and never changes. */
#ifndef OD_REPLAY_SYSCALLS_AFFINITY_H
#define OD_REPLAY_SYSCALLS_AFFINITY_H

#include "kernel/user/replay/base/world.h"

/* The set that the sched_getaffinity at @step told. */
long od_processors_at(const struct od_step *step);
/* The set that this machine gives the replay. */
long od_own_processors(void);
/* Reads the set that @call asks for, as far as it is among @online. 0 stands for all. */
long od_read_processors(const struct od_call *call, long online, long *set);
/* These answer sched_getaffinity and getcpu. */
long od_give_processors(struct od_call *call, long set);
void od_give_processor(struct od_task *task, long set);

#endif
