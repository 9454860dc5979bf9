/* SPDX-License-Identifier: MIT */
/* The processor that replays, which need not be the one that recorded. */
#ifndef OD_REPLAY_PROCESSOR_H
#define OD_REPLAY_PROCESSOR_H

#include "kernel/user/cpu.h"

/* It must come before cpuid is made to trap. */
void od_processor_setup(void);

/*
 * Whether the recorded processor might have run the instruction that raised @info. A program can
 * use one without asking cpuid, so the explorer's check of the table does not rule that out.
 */
bool od_may_lack_instruction(const siginfo_t *info);

#endif
