// SPDX-License-Identifier: MIT
/*
 * Copies the sandbox's stdout and stderr to the launcher's. Given those descriptors themselves, it
 * could read a terminal, or reopen and truncate a file.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/user/sandbox/sandbox.h"

static bool write_all(int fd, const char *bytes, size_t size)
{
	while (size) {
		ssize_t written = write(fd, bytes, size);

		if (written >= 0) {
			bytes += written;
			size -= written;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return false;
		}
	}
	return true;
}

/* Once a stream cannot be written, its pipe is closed, and the sandbox gets EPIPE. */
static _Noreturn void copy_streams(struct pollfd pipes[2])
{
	static char bytes[1 << 16];

	while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
		if (poll(pipes, 2, -1) < 0)
			continue;
		for (int i = 0; i < 2; i++) {
			ssize_t size;

			if (!pipes[i].revents)
				continue;
			size = read(pipes[i].fd, bytes, sizeof(bytes));
			if (size <= 0 || !write_all(STDOUT_FILENO + i, bytes, size)) {
				close(pipes[i].fd);
				pipes[i].fd = -1;
			}
		}
	}
	_exit(0);
}

/* Then one pipe serves both, which keeps the order of their writes. */
static bool streams_are_one(void)
{
	struct stat out, err;

	return !fstat(STDOUT_FILENO, &out) && !fstat(STDERR_FILENO, &err) &&
	       out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

pid_t start_relay(int streams[2])
{
	int out[2], err[2] = { -1, -1 };
	pid_t launcher = getpid(), relay;

	if (pipe2(out, O_CLOEXEC) || (!streams_are_one() && pipe2(err, O_CLOEXEC)))
		fail("cannot make pipes for the replay's output");
	relay = fork();
	if (relay < 0)
		fail("cannot start the relay of the replay's output");
	if (!relay) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != launcher)
			_exit(1);
		signal(SIGPIPE, SIG_IGN);
		/* Others wait for the end of each of the launcher's descriptors. */
		dup2(out[0], STDIN_FILENO);
		if (err[0] >= 0)
			err[0] = dup2(err[0], STDERR_FILENO + 1);
		syscall(SYS_close_range, STDERR_FILENO + 1 + (err[0] >= 0), ~0u, 0);
		copy_streams(
			(struct pollfd[]){ { STDIN_FILENO, POLLIN, 0 }, { err[0], POLLIN, 0 } });
	}
	close(out[0]);
	close(err[0]);
	streams[0] = out[1];
	streams[1] = err[1] < 0 ? fcntl(out[1], F_DUPFD_CLOEXEC, 0) : err[1];
	return relay;
}
