/* SPDX-License-Identifier: MIT */
/*
 * Carries out the directives of control.h, which save and restore checkpoints for the search and
 * the debugger alike. explorer/engine/checkpoints.py is the other half.
 */
#ifndef OD_REPLAY_CHECKPOINT_CHECKPOINT_H
#define OD_REPLAY_CHECKPOINT_CHECKPOINT_H

#include "kernel/abi/control.h"
#include "kernel/user/sys.h"

/* The wait status of a process that has halted the run. */
#define OD_HALTED (86 << 8)

void od_checkpoint_setup(void);
/*
 * In one of the program's processes, while the others wait. After OD_DO_SAVE it returns again
 * each time that the checkpoint is restored.
 */
void od_obey(enum od_directive_type type);
/* In the first process: ends the run's others, and takes directives until a new run begins. */
void od_await_resumption(void);

#endif
