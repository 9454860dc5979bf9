/* SPDX-License-Identifier: MIT */
/* Into translated code and out again. See emit.h. */
#include "kernel/user/border.inc"

	.text

function od_enter_cache
	.irp name, rbx, rbp, r12, r13, r14, r15
	push %\name
	.endr
	mov %rsp, engine_stack(%rip)
	mov %rdi, %gs:OD_CPU_JUMP
	/* As in od_resume, the arithmetic flags do without popfq. */
	mov %gs:RFLAGS, %rax
	test $(OD_USER_FLAGS & ~0x8d5), %rax
	jnz 2f
	rol $8, %ax
	and $8, %al
	add $0x7c, %al
	sahf
1:	each_register restore
	restore rax, RAX
	restore rcx, RCX
	restore rsp, RSP
	movb $1, %gs:OD_CPU_IN_PROGRAM
	jmp *%gs:OD_CPU_JUMP
2:	push %rax
	popfq
	jmp 1b

function od_missed
	mov od_spilled + 8(%rip), %rcx
function od_leave_cache
	movb $0, %gs:OD_CPU_IN_PROGRAM
	save rax, RIP
	save rcx, RCX
	save rsp, RSP
	each_register save
	mov od_spilled(%rip), %rax
	save rax, RAX
	mov engine_stack(%rip), %rsp
	pushfq
	pop %rax
	and $(OD_USER_FLAGS | OD_FIXED_FLAGS), %rax
	save rax, RFLAGS
	test $(OD_USER_FLAGS & ~0x8d5), %rax
	jz 1f
	push $OD_FIXED_FLAGS
	popfq
1:	.irp name, r15, r14, r13, r12, rbp, rbx
	pop %\name
	.endr
	ret

function od_start_afresh
	mov %gs:OD_CPU_STACK, %rsp
	call *%rdi
	jmp od_resume

	.bss
	.p2align 3
engine_stack:
	.skip 8

	.section .note.GNU-stack, "", @progbits
