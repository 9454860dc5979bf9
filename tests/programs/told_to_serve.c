// SPDX-License-Identifier: MIT
/* Usage: told_to_serve PORT. The first thread tells another to serve, and then waits for good. */
#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic int port;

static void *serve(void *unused)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	while (!port)
		usleep(1000);
	address.sin_port = htons(port);
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (bind(listener, (void *)&address, sizeof(address)) || listen(listener, 1))
		exit(1);
	for (;;)
		close(accept(listener, NULL, NULL));
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t server;

	if (argc != 2 || pthread_create(&server, NULL, serve, NULL))
		return 2;
	port = atoi(argv[1]);
	return pthread_join(server, NULL);
}
