// SPDX-License-Identifier: MIT
/*
 * Takes two connections, and reads at most STEP bytes at a time from them until one closes or
 * SIGTERM comes. Then it prints all that it read, in order.
 */
#include "check.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#define CLIENTS 2

static char collected[PAGE];
static size_t size;

static void wake(int number, siginfo_t *info, void *context)
{
}

static bool collect(struct pollfd *clients)
{
	sigset_t none;

	sigemptyset(&none);
	if (ppoll(clients, CLIENTS, NULL, &none) == -1)
		return false;
	for (int i = 0; i < CLIENTS; i++) {
		long got;

		if (!clients[i].revents)
			continue;
		EXPECT(size + STEP < sizeof(collected));
		got = CHECK(read(clients[i].fd, collected + size, STEP));
		if (!got)
			return false;
		size += got;
	}
	return true;
}

int main(void)
{
	struct sockaddr_un address = { AF_UNIX, "socket" };
	int listener = CHECK(socket(AF_UNIX, SOCK_STREAM, 0));
	struct pollfd clients[CLIENTS];

	handle(SIGTERM, wake, 0);
	mask(SIG_BLOCK, SIGTERM);
	CHECK(bind(listener, &address, sizeof(address)));
	CHECK(listen(listener, CLIENTS));
	close(create("ready"));
	for (int i = 0; i < CLIENTS; i++)
		clients[i] = (struct pollfd){ CHECK(accept(listener, NULL, NULL)), POLLIN };
	while (collect(clients))
		;
	put(STDOUT_FILENO, collected);
	return 0;
}
