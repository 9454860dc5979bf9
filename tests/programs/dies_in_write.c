// SPDX-License-Identifier: MIT
/* Preloaded, it kills the process once it has written a megabyte of a file. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	if (offset >= 1 << 20)
		raise(SIGKILL);
	return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
