/* SPDX-License-Identifier: MIT */
/* Where the replay's processes run. */
#ifndef OD_REPLAY_SCHED_PROCESSOR_H
#define OD_REPLAY_SCHED_PROCESSOR_H

#include "kernel/user/sys.h"

#define OD_PROCESSOR_WORDS 16

/* Stores the set of those that the replay may use. Returns its size in bytes. */
__u64 od_all_processors(__u64 *words);
/* Keeps this process, and those that it forks, on the one processor that the replay has chosen. */
void od_pin(void);
/* This process waits for another. One that does little else is pinned. */
void od_note_wait(void);
/* It has used another tick of processor time. Safe in a signal handler. */
void od_note_tick(void);
void od_unpin(void);

#endif
