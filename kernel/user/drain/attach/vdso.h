/* SPDX-License-Identifier: MIT */
/* The kernel's vDSO, which is the same in every process, but for its address. */
#ifndef OD_DRAIN_VDSO_H
#define OD_DRAIN_VDSO_H

#include "kernel/user/drain/attach/tracee.h"

/* Reads the drain's own. Returns false unless it suits. */
bool vdso_learn(void);

size_t vdso_size(void);

/* Where it has a "syscall" instruction, from its start. */
__u64 vdso_gadget(void);

/* Makes the functions of the one at @address jump to the engine's stubs, or takes that back. */
int vdso_divert(const struct tracee *tracee, __u64 address);
void vdso_restore(const struct tracee *tracee, __u64 address);

#endif
