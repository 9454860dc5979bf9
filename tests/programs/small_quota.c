// SPDX-License-Identifier: MIT
/* Preloaded, it answers as a file system on which the recording "take" has a quota of 20 MiB. */
#include <dlfcn.h>
#include <ftw.h>
#include <stddef.h>
#include <sys/quota.h>
#include <sys/syscall.h>

static unsigned long used;

static int add(const char *path, const struct stat *status, int type)
{
	used += status->st_size;
	return 0;
}

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");

	if (number != SYS_quotactl_fd || !d)
		return real(number, a, b, c, d, e, f);
	used = 0;
	ftw("take", add, 4);
	*(struct dqblk *)d = (struct dqblk){ .dqb_bhardlimit = 20 << 10, .dqb_curspace = used };
	return 0;
}
