/* SPDX-License-Identifier: MIT */
/*
 * The program's floating-point and vector registers. They stay in the processor while the engine
 * runs. An od_fpu has the recorded processor's parts, in that one's layout, whichever runs now.
 */
#ifndef OD_FPU_H
#define OD_FPU_H

#include "kernel/user/cpu.h"

struct od_fpu {
	struct _fpstate_64 legacy;
	struct _header header;
	__u8 extended[2112];
} __attribute__((aligned(64)));

/* For a replay, on what may be another processor. It must come before cpuid is made to trap. */
void od_fpu_adapt(void);

/* How much of an od_fpu is used. */
__u32 od_fpu_size(void);

/* The same registers always give the same bytes, so they may be shown to the program. */
void od_fpu_save(struct od_fpu *fpu);

/* @fpu may hold anything, and is corrected first. */
void od_fpu_restore(struct od_fpu *fpu);

/* To the state in which a program or a signal handler starts. */
void od_fpu_reset(void);

#endif
