/* SPDX-License-Identifier: MIT */
/* Has the replay's other processes do something, and waits until they have. */
#ifndef OD_REPLAY_SCHED_ERRANDS_H
#define OD_REPLAY_SCHED_ERRANDS_H

#include "kernel/user/replay/base/world.h"

void od_errands_setup(void);
/* That many more processes are to acknowledge. */
void od_expect_acknowledgements(__u32 count);
void od_acknowledge(void);
void od_await_acknowledgements(void);
/* Has every other process call @errand, one after the other. */
void od_run_elsewhere(void (*errand)(void));
void od_acknowledge_and_quit(void);
/* These return once the processes have let go of the arena. */
void od_quit_elsewhere(void);
/* Frees @space, whose tasks have all ended. */
void od_quit_space(struct od_space *space);

#endif
