/* SPDX-License-Identifier: MIT */
/*
 * The replacement vDSO: a shared object whose functions enter the engine.
 *
 * Recordings hold pointers into it, so it is spelled out here rather than left to a linker.
 * Nothing in it may move.
 */
#include <asm/unistd.h>

#include "kernel/user/cpu.h"

#define FUNCTIONS clock_gettime, gettimeofday, time, getcpu, clock_getres
#define SYMBOLS 6 /* with the null one */

	.section .vdso, "ax"
base:
	.ascii "\177ELF"
	.byte 2, 1, 1 /* 64 bits, little-endian, version 1 */
	.org 16
	.short 3, 62 /* ET_DYN, EM_X86_64 */
	.long 1
	.quad 0, segments - base, 0
	.long 0
	.short 64, 56, 2, 64, 0, 0

segments:
	.long 1, 5 /* PT_LOAD, readable and executable */
	.quad 0, 0, 0, 4096, 4096, 4096
	.long 2, 4 /* PT_DYNAMIC, readable */
	.quad dynamic - base, dynamic - base, dynamic - base, hash - dynamic, hash - dynamic, 8

dynamic:
	.quad 4, hash - base /* DT_HASH */
	.quad 5, strings - base /* DT_STRTAB */
	.quad 6, symbols - base /* DT_SYMTAB */
	.quad 10, strings_end - strings /* DT_STRSZ */
	.quad 11, 24 /* DT_SYMENT */
	.quad 14, soname - strings /* DT_SONAME */
	.quad 0x6ffffff0, symbol_versions - base /* DT_VERSYM */
	.quad 0x6ffffffc, versions - base /* DT_VERDEF */
	.quad 0x6ffffffd, 2 /* DT_VERDEFNUM */
	.quad 0, 0

/* One bucket, whose chain runs down through all the symbols. */
hash:
	.long 1, SYMBOLS, SYMBOLS - 1
	.long 0, 0, 1, 2, 3, 4

	.p2align 3
symbols:
	.skip 24
	.irp name, FUNCTIONS
	.long name_\name - strings
	.byte 0x12, 0 /* a global function */
	.short 1
	.quad code_\name - base, 32
	.endr

/* Each has its flags, index and name's hash, then the name. */
versions:
	.short 1, 1, 1, 1
	.long 0x0deebfa1, 20, 28, soname - strings, 0
	.short 1, 0, 2, 1
	.long 0x03ae75f6, 20, 0, version - strings, 0

symbol_versions:
	.short 0
	.fill SYMBOLS - 1, 2, 2

strings:
	.byte 0
version:
	.asciz "LINUX_2.6"
soname:
	.asciz "linux-vdso.so.1"
	.irp name, FUNCTIONS
name_\name:
	.asciz "__vdso_\name"
	.endr
strings_end:

/* The "syscall" runs only if a signal handler restarts the call. */
.macro enter name, number
	.p2align 5
code_\name:
	mov $\number, %eax
	lea 1f(%rip), %rcx
	jmp *%gs:OD_CPU_ENTRY
	syscall
1:	ret
.endm

	.org 1024
	enter clock_gettime, __NR_clock_gettime
	enter gettimeofday, __NR_gettimeofday
	enter time, __NR_time
	enter getcpu, __NR_getcpu
	enter clock_getres, __NR_clock_getres
	enter getrandom, __NR_getrandom /* only for the kernel's vDSO to jump to: see guest.h */
	.org 4096

	.section .note.GNU-stack, "", @progbits
