/* SPDX-License-Identifier: MIT */
/* The program's own faults. None is ever injected. */
#ifndef OD_REPLAY_MAIN_FAULTS_H
#define OD_REPLAY_MAIN_FAULTS_H

#include "kernel/user/cpu.h"

void od_enter_fault(struct od_cpu *cpu);

#endif
