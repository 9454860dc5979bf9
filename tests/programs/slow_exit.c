// SPDX-License-Identifier: MIT
/*
 * Reads a child's pipe by edges. The child takes a while to exit, so a read finds the pipe open
 * after the exit has been logged. With RESIZE set, the parent then resizes the pipe.
 */
#include "check.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#define SIZE (128 << 20)

int main(void)
{
	struct epoll_event event = { EPOLLIN | EPOLLET };
	int set = CHECK(epoll_create1(0)), ends[2];
	pid_t child;
	long size;
	char byte;

	CHECK(pipe2(ends, O_NONBLOCK));
	child = CHECK(fork());
	if (!child) {
		mmap(NULL, SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
		_exit(write(ends[1], "x", 1) != 1);
	}
	close(ends[1]);
	CHECK(epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event));
	CHECK(poll(&(struct pollfd){ ends[0], POLLIN }, 1, -1));
	usleep(2000);
	do {
		CHECK(epoll_wait(set, &event, 1, -1));
		while ((size = read(ends[0], &byte, 1)) > 0)
			;
		if (getenv("RESIZE"))
			CHECK(fcntl(ends[0], F_SETPIPE_SZ, 1 << 17));
	} while (size);
	say("%d has ended", child);
}
