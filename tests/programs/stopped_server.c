// SPDX-License-Identifier: MIT
/*
 * An echo server whose first thread waits for SIGTERM while another serves. With -DCHANGED=1 the
 * first serves too, after a wait that the recorded one made only once the signal had come.
 */
#include "check.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int client;

static void stop(int signal)
{
	if (CHANGED)
		_exit(0);
}

static void *serve(void *really)
{
	char line[64];

	for (long size; really && (size = read(client, line, sizeof(line))) > 0;)
		CHECK(write(client, line, size));
	return NULL;
}

int main(void)
{
	struct sockaddr_un address = { AF_UNIX, "socket" };
	int listener = CHECK(socket(AF_UNIX, SOCK_STREAM, 0));
	pthread_t thread;

	signal(SIGTERM, stop);
	CHECK(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	CHECK(listen(listener, 1));
	CHECK(creat("ready", 0600));
	client = CHECK(accept(listener, NULL, NULL));
	pthread_create(&thread, NULL, serve, CHANGED ? NULL : &client);
	if (!CHANGED)
		pause();
	poll(&(struct pollfd){ client, POLLIN }, 1, CHANGED ? -1 : 0);
	if (CHANGED) {
		serve(&client);
		pause();
	}
}
