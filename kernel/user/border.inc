/* SPDX-License-Identifier: MIT */
/* For assembly code that moves the program's registers into the od_cpu, or out of it. */
#include "kernel/user/cpu.h"

#define R11 24
#define RAX 104
#define RCX OD_CPU_RCX
#define RSP 120
#define RIP 128
#define RFLAGS 136

.macro function name
	.globl \name
	.hidden \name
	.type \name, @function
\name:
.endm

/* Those before %rax in struct od_registers, then @more. */
.macro each_register operation, more:vararg
	.set offset, 0
	.irp name, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, \more
	.ifnb \name
	\operation \name, offset
	.endif
	.set offset, offset + 8
	.endr
.endm

.macro save name, offset
	mov %\name, %gs:\offset
.endm

.macro restore name, offset
	mov %gs:\offset, %\name
.endm
