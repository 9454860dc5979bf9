/* SPDX-License-Identifier: MIT */
/* For the programs with a C library that run the engine from memory. */
#ifndef OD_EXECUTABLE_H
#define OD_EXECUTABLE_H

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "kernel/user/newer.h"

/* Under vm.memfd_noexec=1, only one that was made with MFD_EXEC runs. Linux has it since 6.3. */
static inline int executable_memfd(const char *name)
{
	int flags = MFD_CLOEXEC | MFD_ALLOW_SEALING, fd = memfd_create(name, flags | MFD_EXEC);

	return fd < 0 && errno == EINVAL ? memfd_create(name, flags) : fd;
}

#endif
