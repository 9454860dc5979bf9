/* SPDX-License-Identifier: MIT */
/* Reads of the time stamp counter. */
#ifndef OD_REPLAY_MAIN_COUNTER_H
#define OD_REPLAY_MAIN_COUNTER_H

#include "kernel/user/cpu.h"

void od_enter_counter(struct od_cpu *cpu, enum od_insn insn);

#endif
