/* SPDX-License-Identifier: MIT */
#include "kernel/user/border.inc"

	.text

/*
 * A rewritten rdtsc comes here, with the address after it in %rcx. Unlike a call, it must keep
 * every register, so its stub has saved %rcx.
 */
	.p2align 6
function od_counter_entry
	movb $0, %gs:OD_CPU_IN_PROGRAM
	mov %rsp, %gs:RSP
	mov %gs:OD_CPU_STACK, %rsp
	mov %rcx, %gs:RIP
	each_register save, rax
	pushfq
	pop %rax
	and $(OD_USER_FLAGS | OD_FIXED_FLAGS), %rax
	mov %rax, %gs:RFLAGS
	cld
	mov %gs:OD_CPU_SELF, %rdi
	call od_on_counter_site
	jmp od_resume

	.section .note.GNU-stack, "", @progbits
