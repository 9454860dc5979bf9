/* SPDX-License-Identifier: MIT */
/*
 * Finds the rdtsc, rdtscp, cpuid and xgetbv instructions in an x86-64 ELF file, and the code of
 * kernel/user/resolver.h.
 *
 * Their bytes also occur inside other instructions, and in tables kept among the code. So a match
 * counts only if decoding from the start of a known function arrives at it.
 */
#ifndef OD_DRAIN_SITES_H
#define OD_DRAIN_SITES_H

#include <linux/types.h>
#include <stddef.h>

struct sites {
	__u64 *offsets; /* in the file, ascending, of each opcode's 0x0f; the caller frees them */
	size_t count;
};

/* These return 0 or a negative errno, which is -ENOEXEC for any other kind of file. */
int sites_find(int fd, struct sites *sites);
int sites_scan(const void *bytes, size_t size, struct sites *sites);

#endif
