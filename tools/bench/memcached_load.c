// SPDX-License-Identifier: MIT
/*
 * Usage: memcached_load PORT CONNECTIONS SECONDS
 *
 * Loads memcached on loopback, and prints the number of requests and their rate. Each connection
 * has a key of its own and one request in flight: a set, then nine gets. A wrong reply is fatal.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define MAX_CONNECTIONS 256
#define MAX_MESSAGE 256
#define VALUE_SIZE 100
#define SET_EVERY 10
#define PATIENCE_MS 10000

struct client {
	int fd;
	unsigned int requests;
	char set[MAX_MESSAGE];
	char get[MAX_MESSAGE];
	char value_reply[MAX_MESSAGE];
	const char *awaited; /* what is still to come of the reply */
};

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static void open_client(struct client *client, int key, int port)
{
	struct sockaddr_in server = {
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};

	client->fd = socket(AF_INET, SOCK_STREAM, 0);
	if (client->fd < 0 || connect(client->fd, (struct sockaddr *)&server, sizeof(server)))
		err(1, "connect");
	snprintf(client->set, MAX_MESSAGE, "set key%d 0 0 %d\r\n%0*d\r\n", key, VALUE_SIZE,
		 VALUE_SIZE, key);
	snprintf(client->get, MAX_MESSAGE, "get key%d\r\n", key);
	snprintf(client->value_reply, MAX_MESSAGE, "VALUE key%d 0 %d\r\n%0*d\r\nEND\r\n", key,
		 VALUE_SIZE, VALUE_SIZE, key);
}

static void send_request(struct client *client)
{
	int is_set = client->requests++ % SET_EVERY == 0;
	const char *request = is_set ? client->set : client->get;
	ssize_t size = strlen(request);

	client->awaited = is_set ? "STORED\r\n" : client->value_reply;
	if (send(client->fd, request, size, MSG_NOSIGNAL) != size)
		err(1, "send");
}

/* Returns whether the reply is complete. */
static int receive_reply(struct client *client)
{
	char reply[MAX_MESSAGE];
	ssize_t size = read(client->fd, reply, sizeof(reply));

	if (size < 0)
		err(1, "read");
	if (size == 0)
		errx(1, "the server closed a connection");
	if ((size_t)size > strlen(client->awaited) || memcmp(reply, client->awaited, size))
		errx(1, "wrong reply: %.*s", (int)size, reply);
	client->awaited += size;
	return !*client->awaited;
}

/* Gives each client that has its reply a new request, and returns how many did. */
static int serve_ready(int epoll)
{
	struct epoll_event events[MAX_CONNECTIONS];
	int ready = epoll_wait(epoll, events, MAX_CONNECTIONS, PATIENCE_MS);
	int completed = 0;

	if (ready < 0 && errno == EINTR) /* stopped between two slices */
		return 0;
	if (ready <= 0)
		errx(1, "the server does not answer");
	for (int i = 0; i < ready; i++) {
		if (receive_reply(events[i].data.ptr)) {
			send_request(events[i].data.ptr);
			completed++;
		}
	}
	return completed;
}

int main(int argc, char **argv)
{
	static struct client clients[MAX_CONNECTIONS];
	int connections = argc == 4 ? atoi(argv[2]) : 0;
	int epoll = epoll_create1(0);
	double start, seconds;
	long completed = 0;

	if (connections < 1 || connections > MAX_CONNECTIONS)
		errx(2, "usage: memcached_load PORT CONNECTIONS SECONDS");
	for (int i = 0; i < connections; i++) {
		struct epoll_event event = { .events = EPOLLIN, .data.ptr = &clients[i] };

		open_client(&clients[i], i, atoi(argv[1]));
		if (epoll_ctl(epoll, EPOLL_CTL_ADD, clients[i].fd, &event))
			err(1, "epoll_ctl");
		send_request(&clients[i]);
	}

	seconds = atof(argv[3]);
	start = now();
	while (now() - start < seconds)
		completed += serve_ready(epoll);
	printf("%ld %f\n", completed, completed / (now() - start));
	return 0;
}
