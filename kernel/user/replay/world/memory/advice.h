/* SPDX-License-Identifier: MIT */
/*
 * The ranges that the program keeps from its own forks, which a checkpoint needs, and those that it
 * has locked, which refuse some advice.
 */
#ifndef OD_REPLAY_MEMORY_ADVICE_H
#define OD_REPLAY_MEMORY_ADVICE_H

#include "kernel/user/replay/base/world.h"

void od_forget_advice(void);
/* Follows a memory call of the program's that has succeeded. */
void od_follow_advice(const struct od_call *call);
/* Follows advice that has taken effect on this range. */
void od_note_advice(__u64 start, __u64 end, int kind);
/* Follows the current call if it locks or unlocks memory. Replay locks none for real. */
void od_follow_locks(const struct od_task *task);
/* The first locked address in the range, or its end. */
__u64 od_first_locked(__u64 start, __u64 end);
/* This process is a new fork. */
void od_follow_fork(void);
/* Lets a fork have all of the program's memory. Returns false if it cannot. */
bool od_suspend_advice(void);
void od_resume_advice(void);

#endif
