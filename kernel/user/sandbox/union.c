// SPDX-License-Identifier: MIT
/* Joins the layers into one file system. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/user/sandbox/sandbox.h"

#ifndef FUSE_SUPER_MAGIC
#define FUSE_SUPER_MAGIC 0x65735546
#endif

#define FUSE_POLL_MICROSECONDS 1000
#define FUSE_POLLS 10000

static __attribute__((format(printf, 1, 2))) char *text(const char *format, ...)
{
	va_list args;
	char *result;

	va_start(args, format);
	if (vasprintf(&result, format, args) < 0)
		fail("cannot name the layers");
	va_end(args);
	return result;
}

void bind_run(const char *lasting, const char *scratch, const char *run)
{
	if (mount(lasting, text("%s/%s", scratch, run), NULL, MS_BIND, NULL))
		fail("cannot mount %s", lasting);
}

bool mount_overlay(const struct layers *layers)
{
	/* Without "volatile", unmounting would flush the whole file system under the scratch. */
	const char *options =
		text("userxattr,%slowerdir=%s,upperdir=%s/upper,workdir=%s/work",
		     layers->lasts ? "" : "volatile,", layers->lower, layers->run, layers->run);

	return !mount("overlay", MOUNT_POINT, "overlay", MS_NOSUID | MS_NODEV, options);
}

static void serve_fuse(const struct layers *layers, pid_t launcher)
{
	int null = open("/dev/null", O_WRONLY);
	sigset_t none;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != launcher)
		_exit(1);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	dup2(null, STDOUT_FILENO);
	dup2(null, STDERR_FILENO); /* some versions print there whenever a directory is removed */
	/*
	 * The server works by path, so a link that the replay plants could lead it astray: chroot
	 * keeps it in the scratch directory. Branches are read-only unless they say otherwise.
	 */
	execlp("unionfs", "unionfs", "-f", "-o",
	       "cow,hide_meta_files,use_ino,big_writes,chroot=/proc/self/cwd",
	       text("/%s/upper=RW:%s", layers->run, layers->lower), MOUNT_POINT, NULL);
	fail("cannot run unionfs, from the package unionfs-fuse");
}

pid_t mount_fuse(const struct layers *layers)
{
	pid_t launcher = getpid(), server;
	struct statfs mounted;

	if (access("/dev/fuse", R_OK | W_OK))
		fail("cannot use /dev/fuse for unionfs-fuse");
	server = fork();
	if (server < 0)
		fail("cannot start unionfs-fuse");
	if (!server)
		serve_fuse(layers, launcher);

	for (int polls = 0; polls < FUSE_POLLS; polls++) {
		if (!statfs(MOUNT_POINT, &mounted) && mounted.f_type == FUSE_SUPER_MAGIC)
			return server;
		if (waitpid(server, NULL, WNOHANG)) {
			errno = ENODEV;
			fail("unionfs-fuse ended without mounting the layers");
		}
		usleep(FUSE_POLL_MICROSECONDS);
	}
	errno = ETIMEDOUT;
	fail("unionfs-fuse did not mount the layers");
}
