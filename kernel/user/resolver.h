/* SPDX-License-Identifier: MIT */
/*
 * The end of glibc's _dl_runtime_resolve, which binds a function at its first call.
 *
 * It keeps the vector registers on the stack with XSAVE. Whether that stores registers that hold
 * zeros depends on when the kernel last switched tasks, so what stays on the stack would differ
 * from run to run. With FXSAVE, it would differ from vendor to vendor. The drain finds this code
 * like an rdtsc, and the engine makes it wipe the area.
 */
#ifndef OD_RESOLVER_H
#define OD_RESOLVER_H

/* One of these comes first, and stays. */
#define OD_RESOLVER_XRSTOR "\x0f\xae\x6c\x24\x40" /* xrstor 0x40(%rsp) */
#define OD_RESOLVER_FXRSTOR "\x0f\xae\x4c\x24\x40" /* fxrstor 0x40(%rsp) */
#define OD_RESOLVER_HEAD (sizeof(OD_RESOLVER_XRSTOR) - 1)

#define OD_RESOLVER_END                                                                            \
	"\x4c\x8b\x4c\x24\x30" /* mov 0x30(%rsp), %r9 */                                           \
	"\x4c\x8b\x44\x24\x28" /* mov 0x28(%rsp), %r8 */                                           \
	"\x48\x8b\x7c\x24\x20" /* mov 0x20(%rsp), %rdi */                                          \
	"\x48\x8b\x74\x24\x18" /* mov 0x18(%rsp), %rsi */                                          \
	"\x48\x8b\x54\x24\x10" /* mov 0x10(%rsp), %rdx */                                          \
	"\x48\x8b\x4c\x24\x08" /* mov 0x08(%rsp), %rcx */                                          \
	"\x48\x8b\x04\x24" /* mov (%rsp), %rax */                                                  \
	"\x48\x89\xdc" /* mov %rbx, %rsp */

#define OD_RESOLVER_WIPING_END                                                                     \
	"\x48\x8d\x7c\x24\x40" /* lea 0x40(%rsp), %rdi */                                          \
	"\x48\x89\xd9" /* mov %rbx, %rcx */                                                        \
	"\x48\x29\xf9" /* sub %rdi, %rcx */                                                        \
	"\x31\xc0" /* xor %eax, %eax */                                                            \
	"\xf3\xaa" /* rep stosb */                                                                 \
	"\x58\x59\x5a\x5e\x5f\x41\x58\x41\x59" /* pop the same seven registers */                  \
	"\x66\x2e\x0f\x1f\x84\x00\x00\x00\x00\x00" /* nop */                                       \
	"\x48\x89\xdc" /* mov %rbx, %rsp */

#define OD_RESOLVER_SIZE (OD_RESOLVER_HEAD + sizeof(OD_RESOLVER_END) - 1)
_Static_assert(sizeof(OD_RESOLVER_WIPING_END) == sizeof(OD_RESOLVER_END), "resolver");

#endif
