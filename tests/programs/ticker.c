// SPDX-License-Identifier: MIT
/* Aborts, unless it is built with -DFIXED. Then it logs each tick while it waits for a client. */
#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct pollfd listener = { socket(AF_INET, SOCK_STREAM, 0), POLLIN };

	if (bind(listener.fd, &address, sizeof(address)) || listen(listener.fd, 1))
		return 1;
#ifndef FIXED
	abort();
#endif
	while (!poll(&listener, 1, 20))
		fputs("tick\n", stderr);
}
