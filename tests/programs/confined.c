// SPDX-License-Identifier: MIT
/*
 * Stands in for a replayer that a recording has taken over. It tries what its descriptors and the
 * kernel might still allow, and prints each outcome. It connects to nothing.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PLAN 4

static void report(const char *name, long result)
{
	printf("%s %s\n", name, result < 0 ? strerrorname_np(errno) : "ok");
}

static long clone_with(int flags)
{
	long child = syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);

	if (!child)
		_exit(0);
	return child;
}

int main(void)
{
	char byte;

	open("/proc/self/fd/1", O_WRONLY | O_TRUNC);
	fchmod(STDOUT_FILENO, 0777);
	report("read-stdout", read(STDOUT_FILENO, &byte, 1));
	report("read-plan", read(PLAN, &byte, 1));
	report("write-plan", open("/proc/self/fd/4", O_WRONLY));
	report("unshare", unshare(CLONE_NEWUSER));
	report("clone", clone_with(CLONE_NEWUSER));
	report("fork", clone_with(0));
	report("keyring", syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_THREAD_KEYRING, 0));
	report("packet", socket(AF_PACKET, SOCK_RAW, 0));
	report("unix", socket(AF_UNIX, SOCK_STREAM, 0));
	report("outlive", prctl(PR_SET_PDEATHSIG, 0));
	fflush(stdout);
	send(3, "done", 4, 0);
	sleep(120);
}
