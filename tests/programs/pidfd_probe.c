// SPDX-License-Identifier: MIT
/* Asks for a child with a pidfd, which the recorder refuses. With THREAD, starts a thread. */
#include "check.h"

#include <sched.h>

static int finish(void *unused)
{
	return !!unused;
}

int main(void)
{
	static char stack[1 << 16];
#ifdef THREAD
	int flags = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD;
#else
	int flags = CLONE_PIDFD | SIGCHLD;
#endif
	int pidfd;

	return clone(finish, stack + sizeof(stack), flags, NULL, &pidfd) < 0;
}
