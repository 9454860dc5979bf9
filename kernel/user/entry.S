/* SPDX-License-Identifier: MIT */
/* Into the engine and out again. See cpu.h. */
#include <asm/unistd.h>

#include "kernel/user/border.inc"

	.text

/* An exec leaves %rdi zero. A thread that comes from a running program has a stack already. */
function _start
	test %rdi, %rdi
	jnz 1f
	mov %rsp, %rdi
	lea first_stack(%rip), %rsp
1:	call od_main

/* A rewritten site comes here, with the address after its "syscall" in %rcx. */
	.p2align 6
function od_entry
	movb $0, %gs:OD_CPU_IN_PROGRAM
	mov %rsp, %gs:RSP
	mov %gs:OD_CPU_STACK, %rsp
	pushfq
	pop %r11
	and $(OD_USER_FLAGS | OD_FIXED_FLAGS), %r11
	mov %r11, %gs:RFLAGS
	mov %rcx, %gs:RIP
	each_register save, rax, rcx
	test $0x400, %r11
	jz 1f
	cld
1:	mov %gs:OD_CPU_SELF, %rdi
	call od_on_call

function od_resume
	mov %gs:OD_CPU_STACK, %rsp
	mov %gs:RIP, %rdi
	call od_patch_locate
	mov %rax, %gs:OD_CPU_JUMP
	/* popfq is slow, and the arithmetic flags, which are nearly always all there is, do without it. */
	mov %gs:RFLAGS, %rax
	test $(OD_USER_FLAGS & ~0x8d5), %rax
	jnz 2f
	rol $8, %ax
	and $8, %al
	add $0x7c, %al
	sahf
1:	each_register restore, rax, rcx
	mov %gs:RSP, %rsp
	movb $1, %gs:OD_CPU_IN_PROGRAM
	jmp *%gs:OD_CPU_JUMP
2:	push %rax
	popfq
	jmp 1b

/* A signal handler that diverted the program returns here. */
function od_diverted
	mov %gs:OD_CPU_SELF, %rdi
	call od_on_diverted
	jmp od_resume

function od_signal_return
	mov $__NR_rt_sigreturn, %eax
	syscall

function od_clone
	mov 8(%rdi), %rax
	mov %rsi, (%rax)
	mov %rdx, 8(%rax)
	mov 40(%rdi), %r9
	mov 32(%rdi), %r8
	mov 24(%rdi), %r10
	mov 16(%rdi), %rdx
	mov 8(%rdi), %rsi
	mov (%rdi), %rdi
	mov $__NR_clone, %eax
	syscall
	test %rax, %rax
	jz 1f
	ret
1:	pop %rax
	pop %rdi
	call *%rax

function od_switch
	.irp name, rbx, rbp, r12, r13, r14, r15
	push %\name
	.endr
	mov %rsp, (%rdi)
	mov %rsi, %rsp
	.irp name, r15, r14, r13, r12, rbp, rbx
	pop %\name
	.endr
	ret

/* A fault from here to od_faulted goes on there, with the failure in %rax. */
function od_peek_word
	mov (%rdi), %rax
	ret

/* Returns 0, or the address at which it faulted, with the low bit set. */
function od_copy
	cmp $8, %rdx
	jb 2f
	cmp $128, %rdx
	ja 2f
1:	mov -8(%rsi, %rdx), %rax
	mov %rax, -8(%rdi, %rdx)
	sub $8, %rdx
	cmp $8, %rdx
	ja 1b
	mov (%rsi), %rax
	mov %rax, (%rdi)
	xor %eax, %eax
	ret
2:	mov %rdx, %rcx
	rep movsb
	xor %eax, %eax
function od_faulted
	ret

	.bss
	.p2align 4
	.skip 128 << 10
first_stack:

	.section .note.GNU-stack, "", @progbits
