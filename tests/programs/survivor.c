// SPDX-License-Identifier: MIT
/*
 * survivor STYLE PORT: keeps a sum for clients that send a command a line, in one of the ways
 * that servers wait. "crash" kills it, unless it is built with -DFIXED.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define PERIOD 20000000

static struct {
	long sum, alarms, timer_signals, expiries;
} * state;
static volatile int spinning;
static int journal;

static struct sockaddr_in loopback(int port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
}

static long fetch(int port)
{
	struct sockaddr_in address = loopback(port);
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	char text[5] = "";

	if (connect(fd, &address, sizeof(address)) || recv(fd, text, 4, MSG_WAITALL) != 4)
		return -1;
	close(fd);
	return atol(text);
}

static long flood(int fd, long size)
{
	char *bytes = memset(malloc(size), 'x', size);

	return write(fd, bytes, size);
}

static long obey(int fd, const char *line)
{
	long number = atol(strchrnul(line, ' '));

	if (!strncmp(line, "add", 3) && dprintf(journal, "%ld\n", number) > 0)
		return __atomic_add_fetch(&state->sum, number, __ATOMIC_SEQ_CST);
#ifndef FIXED
	if (!strncmp(line, "crash", 5))
		abort();
#endif
	if (!strncmp(line, "exit", 4))
		exit(number);
	if (!strncmp(line, "random", 6) && getrandom(&number, sizeof(number), 0) > 0)
		return number;
	if (!strncmp(line, "spin", 4))
		for (spinning = 1; spinning;)
			;
	if (!strncmp(line, "release", 7))
		return __atomic_exchange_n(&spinning, 0, __ATOMIC_SEQ_CST);
	return !strncmp(line, "fetch", 5)    ? fetch(number)
	       : !strncmp(line, "flood", 5)  ? flood(fd, number)
	       : !strncmp(line, "time", 4)   ? time(NULL)
	       : !strncmp(line, "alarms", 6) ? state->alarms
	       : !strncmp(line, "posix", 5)  ? state->timer_signals
					     : state->expiries;
}

static int answer(int fd)
{
	char line[64] = "";

	return read(fd, line, sizeof(line) - 1) > 0 && dprintf(fd, "%ld\n", obey(fd, line)) > 0;
}

static void *converse(void *fd)
{
	while (answer((long)fd))
		;
	close((long)fd);
	return NULL;
}

static void count(int signal)
{
	++*(signal == SIGALRM ? &state->alarms : &state->timer_signals);
}

static void watch(int set, int fd, int events)
{
	epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){ events, { .fd = fd } });
}

static int serve_events(int listener)
{
	struct itimerspec period = { { 0, PERIOD }, { 0, PERIOD } };
	int set = epoll_create1(0), timer = timerfd_create(CLOCK_MONOTONIC, 0), signals;
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR2 };
	struct signalfd_siginfo info;
	struct epoll_event ready;
	sigset_t stop;
	timer_t posix;
	long expiries;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	signal(SIGALRM, count);
	signal(SIGUSR2, count);
	ualarm(PERIOD / 1000, PERIOD / 1000);
	timer_create(CLOCK_MONOTONIC, &event, &posix);
	timer_settime(posix, 0, &period, NULL);
	timerfd_settime(timer, 0, &period, NULL);
	watch(set, signals = signalfd(-1, &stop, 0), EPOLLIN);
	watch(set, timer, EPOLLIN);
	watch(set, listener, EPOLLIN);
	for (;;) {
		if (epoll_wait(set, &ready, 1, -1) != 1)
			continue;
		if (ready.data.fd == signals && read(signals, &info, sizeof(info)) > 0)
			return info.ssi_signo;
		if (ready.data.fd == timer && read(timer, &expiries, sizeof(expiries)) > 0)
			state->expiries++;
		else if (ready.data.fd == listener)
			watch(set, accept(listener, NULL, NULL), EPOLLIN | EPOLLET);
		else if (!answer(ready.data.fd))
			close(ready.data.fd);
	}
}

static void serve_datagrams(int fd)
{
	for (;;) {
		struct sockaddr_in peer;
		socklen_t size = sizeof(peer);
		char line[64] = "";

		if (recvfrom(fd, line, sizeof(line) - 1, 0, &peer, &size) > 0)
			sendto(fd, line, sprintf(line, "%ld\n", obey(fd, line)), 0, &peer, size);
	}
}

static int bound(const char *style, int port)
{
	struct sockaddr_un local = { AF_UNIX, "survivor.sock" };
	struct sockaddr_in address = loopback(port);
	int is_local = !strcmp(style, "local");
	int fd = socket(is_local ? AF_UNIX : AF_INET,
			strcmp(style, "datagrams") ? SOCK_STREAM : SOCK_DGRAM, 0);

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (is_local ? bind(fd, &local, sizeof(local)) : bind(fd, &address, sizeof(address)))
		exit(1);
	listen(fd, 16);
	return fd;
}

int main(int argc, char **argv)
{
	const char *style = argv[1];
	int listener = bound(style, atoi(argv[2]));
	pthread_t thread;

	state = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	journal = open("journal", O_WRONLY | O_CREAT | O_APPEND, 0644);
	signal(SIGCHLD, SIG_IGN);
	if (!strcmp(style, "epoll"))
		return serve_events(listener);
	if (!strcmp(style, "datagrams"))
		serve_datagrams(listener);
	for (;;) {
		long fd;

		if (!strcmp(style, "poll"))
			poll(&(struct pollfd){ listener, POLLIN }, 1, -1);
		fd = accept(listener, NULL, NULL);
		if (!strcmp(style, "threads")) {
			pthread_create(&thread, NULL, converse, (void *)fd);
		} else if (strcmp(style, "processes")) {
			converse((void *)fd);
		} else if (fork()) {
			close(fd);
		} else {
			converse((void *)fd);
			return 0;
		}
	}
}
