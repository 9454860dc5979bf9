/* SPDX-License-Identifier: MIT */
/*
 * The replayer's half of the search's checkpoints. The explorer saves and restores the contents of
 * files, the arena and the control block among them. What is left is processes and descriptors.
 */
#ifndef OD_REPLAY_CHECKPOINT_BACKTRACK_H
#define OD_REPLAY_CHECKPOINT_BACKTRACK_H

#include "kernel/abi/control.h"
#include "kernel/user/sys.h"

void od_backtrack_setup(void);
/* Carries out a directive, in one of the program's processes. */
void od_obey(enum od_directive_type type);
/* In the first process: ends the run's others, and takes directives until a new run begins. */
void od_await_resumption(void);

#endif
