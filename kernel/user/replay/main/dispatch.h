/* SPDX-License-Identifier: MIT */
/* The path of every system call that a replayed program makes. */
#ifndef OD_REPLAY_MAIN_DISPATCH_H
#define OD_REPLAY_MAIN_DISPATCH_H

#include "kernel/user/cpu.h"
#include "kernel/user/replay/base/world.h"

void od_enter_call(struct od_cpu *cpu);

/* Makes the call of the task's next step, which is part of a snapshot. */
void od_make_call(struct od_task *task, __u64 number, const __u64 *args);

#endif
