// SPDX-License-Identifier: MIT
/*
 * A server for one datagram and two connections. $CHANGE names one way to alter it. It says
 * when it is ready, and serves until its stdin ends.
 */
#include "check.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pwd.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <syslog.h>

static struct sockaddr_in address = { .sin_family = AF_INET };

static bool is(const char *change)
{
	return getenv("CHANGE") && !strcmp(getenv("CHANGE"), change);
}

static int bound(int type)
{
	socklen_t size = sizeof(address);
	int fd = CHECK(socket(AF_INET, type, 0));

	if (type == SOCK_STREAM && is("spare_socket"))
		fd = CHECK(socket(AF_INET, type, 0));
	if (!is(type == SOCK_STREAM ? "no_bind" : "no_datagram_bind"))
		CHECK(bind(fd, (void *)&address, size));
	return fd;
}

static void connect_to(int port)
{
	struct sockaddr_in to = { AF_INET, htons(port), address.sin_addr };
	int fd = CHECK(socket(AF_INET, SOCK_STREAM, 0));

	if (!connect(fd, (void *)&to, sizeof(to)))
		put(fd, "hello\n");
	close(fd);
}

static void answer_datagram(int fd)
{
	struct sockaddr_in from;
	socklen_t size = sizeof(from);
	char bytes[64];
	long got = CHECK(recvfrom(fd, bytes, sizeof(bytes), 0, (void *)&from, &size));

	if (is("other_recipient"))
		from.sin_port = htons(ntohs(from.sin_port) ^ 1);
	CHECK(sendto(fd, bytes, got, 0, (void *)&from, size));
}

static void set_options(int fd)
{
	if (is("resets"))
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			   sizeof(struct linger));
	if (is("no_delay"))
		CHECK(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	CHECK(setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ is("bad_option") ? 0 : 5 },
			 sizeof(int)));
}

/* Requests are four bytes long, and the first two come together. "bye\n" is the last. */
static void converse(int fd)
{
	struct epoll_event event = { EPOLLIN | (is("edges") ? EPOLLET : 0) };
	int set = CHECK(epoll_create1(0)), held = 0;
	char answers[64];

	CHECK(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event));
	for (bool last = false; !last;) {
		CHECK(epoll_wait(set, &event, 1, is("unflushed_ticking") ? 100 : -1));
		if (!event.events || recv(fd, answers + held, 4, MSG_DONTWAIT) != 4)
			continue;
		last = !memcmp(answers + held, "bye\n", 4);
		held += 4;
		if (last && is("shuts_first"))
			shutdown(fd, SHUT_WR);
		if (!last && (is("unflushed") || is("unflushed_ticking")))
			continue;
		if (is("in_pieces"))
			send(fd, answers, 1, MSG_NOSIGNAL);
		send(fd, answers + is("in_pieces"), held - is("in_pieces"), MSG_NOSIGNAL);
		held = 0;
	}
}

int main(int argc, char **argv)
{
	int listener, datagrams, fd;

	address.sin_port = htons(atoi(argv[1]));
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	listener = bound(SOCK_STREAM);
	datagrams = bound(SOCK_DGRAM);
	if (!is("no_listen"))
		CHECK(listen(listener, 4));
	if (is("looks_up_user"))
		getpwuid(getuid());
	if (is("logs_to_syslog"))
		syslog(LOG_INFO, "started");
	if (is("naps") || is("oversleeps"))
		sleep(is("naps") ? 5 : 1000);
	if (is("new_connection"))
		connect_to(1);
	say("ready");
	answer_datagram(datagrams);
	fd = CHECK(accept(listener, NULL, NULL));
	set_options(fd);
	converse(fd);
	if (is("leaks_a_copy"))
		CHECK(dup(fd));
	if (is("shuts_then_closes"))
		shutdown(fd, SHUT_WR);
	if (is("closes_after_a_log_line"))
		fputs("done\n", stderr);
	if (!is("never_closes"))
		close(fd);
	if (!is("never_accepts_again"))
		close(CHECK(accept(listener, NULL, NULL)));
	get(0);
	return 0;
}
