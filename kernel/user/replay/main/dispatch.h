/* SPDX-License-Identifier: MIT */
/* The path of every system call that a replayed program makes. */
#ifndef OD_REPLAY_MAIN_DISPATCH_H
#define OD_REPLAY_MAIN_DISPATCH_H

#include "kernel/user/cpu.h"

void od_enter_call(struct od_cpu *cpu);

#endif
