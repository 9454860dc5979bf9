// SPDX-License-Identifier: MIT
/* What the sandbox sees of the host's mounts. */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/user/sandbox/sandbox.h"

/* The layers hold an empty file at each of these paths. */
static const char *const devices[] = {
	"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom",
};

/* A user namespace may not clear the flags that a mount came with, so they are repeated. */
static void make_read_only(const char *path)
{
	unsigned long flags = MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID;
	struct statvfs old;

	if (statvfs(path, &old))
		fail("cannot examine the mount at %s", path);
	if (old.f_flag & ST_NODEV)
		flags |= MS_NODEV;
	if (old.f_flag & ST_NOEXEC)
		flags |= MS_NOEXEC;
	if (mount(NULL, path, NULL, flags, NULL))
		fail("cannot make %s read-only", path);
}

static int open_through_mount(const char *path, const char *mount_point)
{
	int fd;

	if (mount(path, mount_point, NULL, MS_BIND, NULL))
		fail("cannot mount the recording's files at %s", mount_point);
	make_read_only(mount_point);
	fd = open(mount_point, O_RDONLY | O_CLOEXEC);
	/* Once detached, the mount has no parent for ".." to lead to. */
	if (fd < 0 || umount2(mount_point, MNT_DETACH))
		fail("cannot open the recording's files at %s", mount_point);
	return fd;
}

int open_confined(const char *mount_point)
{
	return open_through_mount(".", mount_point);
}

/* A descriptor from outside belongs to the old mount namespace, so only its path can be mounted. */
int reopen_confined(int fd)
{
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, path, sizeof(path) - 1) < 0)
		fail("cannot find the file of descriptor %d", fd);
	close(fd);
	return open_through_mount(path, path);
}

/*
 * When the host's root runs a replay, the sandbox owns the device nodes and may write to
 * /proc/sys. Hence both are read-only, which does not stop writes to a device.
 */
static void mount_kernel_files(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
		const char *inside = devices[i] + 1;

		if (mount(devices[i], inside, NULL, MS_BIND, NULL))
			fail("cannot mount %s", devices[i]);
		make_read_only(inside);
	}
	/* This fails where a container hides parts of its /proc. Most replays never miss it. */
	mount("proc", "proc", "proc", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
}

void enter_root(void)
{
	/* pivot_root would otherwise move the launcher and unionfs-fuse too. */
	if (unshare(CLONE_NEWNS) || chdir(MOUNT_POINT))
		fail("cannot enter the union");
	mount_kernel_files();
	if (syscall(SYS_pivot_root, ".", ".") || umount2(".", MNT_DETACH) || chdir("/"))
		fail("cannot leave the host's root");
}
