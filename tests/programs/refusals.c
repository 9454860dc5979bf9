// SPDX-License-Identifier: MIT
/*
 * As in outcomes.c. Here the change keeps a call, but gives it other arguments or leaves out a step
 * before it. Or it adds a call that only the state of a socket or a process can answer.
 */
#include "cases.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>

#define TRY(call) tell(#call, call)

static struct sockaddr_in loopback = { .sin_family = AF_INET };
static char buffer[64];

static void tell(const char *call, long result)
{
	say("%.*s: %s", (int)strcspn(call, "("), call,
	    result < 0 ? strerrorname_np(errno) : "done");
}

static int bound(int type, bool shares)
{
	socklen_t size = sizeof(loopback);
	int fd = CHECK(socket(AF_INET, type, 0));

	loopback.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (shares)
		CHECK(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){ 1 }, sizeof(int)));
	TRY(bind(fd, (void *)&loopback, size));
	if (!loopback.sin_port)
		CHECK(getsockname(fd, (void *)&loopback, &size));
	return fd;
}

static int *pair(int type)
{
	static int ends[2];

	CHECK(socketpair(AF_UNIX, type, 0, ends));
	return ends;
}

CASE(accept_with_no_listen)
{
	int fd = bound(SOCK_STREAM | SOCK_NONBLOCK, false);

	if (!CHANGED)
		CHECK(listen(fd, 1));
	TRY(accept(fd, NULL, NULL));
}

CASE(port_no_longer_shared)
{
	CHECK(listen(bound(SOCK_STREAM, true), 1));
	bound(SOCK_STREAM, !CHANGED);
}

CASE(bind_twice)
{
	int fd = bound(SOCK_STREAM, false);

	if (CHANGED)
		TRY(bind(fd, (void *)&loopback, sizeof(loopback)));
}

CASE(socket_file_left_behind)
{
	struct sockaddr_un address = { AF_UNIX, "socket" };

	for (int i = 0; i < 2; i++) {
		int fd = CHECK(socket(AF_UNIX, SOCK_STREAM, 0));

		TRY(bind(fd, (void *)&address, sizeof(address)));
		close(fd);
		if (i || !CHANGED)
			unlink("socket");
	}
}

CASE(datagram_with_no_connect)
{
	int fd = bound(SOCK_DGRAM, false);

	if (!CHANGED)
		CHECK(connect(fd, (void *)&loopback, sizeof(loopback)));
	TRY(write(fd, "x", 1));
}

CASE(write_after_shutdown)
{
	int *ends = pair(SOCK_STREAM);

	if (CHANGED)
		CHECK(shutdown(ends[0], SHUT_WR));
	TRY(send(ends[0], "x", 1, MSG_NOSIGNAL));
}

CASE(socket_calls_on_a_pipe)
{
	int ends[2];

	CHECK(pipe(ends));
	TRY(CHANGED ? send(ends[1], "x", 1, 0) : write(ends[1], "x", 1));
	TRY(CHANGED ? pread(ends[0], buffer, 1, 0) : read(ends[0], buffer, 1));
	TRY(write(ends[!CHANGED], "x", 1));
}

CASE(bad_flags)
{
	int ends[2];

	TRY(pipe2(ends, CHANGED ? O_CREAT : 0));
	TRY(epoll_create1(CHANGED));
	TRY(socket(AF_INET, SOCK_STREAM, CHANGED ? IPPROTO_UDP : 0));
	TRY(nanosleep(&(struct timespec){ 0, CHANGED ? 1000000000 : 1 }, NULL));
	TRY(prctl(PR_SET_DUMPABLE, CHANGED ? 7 : 1));
}

CASE(option_read_back)
{
	int fd = CHECK(socket(AF_INET, SOCK_STREAM, 0)), value = CHANGED;
	socklen_t size = sizeof(value);

	CHECK(setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &value, size));
	CHECK(getsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &value, &size));
	say("%d", value);
}

CASE(sigpipe_no_longer_ignored)
{
	int ends[2], status;

	if (!CHECK(fork())) {
		signal(SIGPIPE, CHANGED ? SIG_DFL : SIG_IGN);
		CHECK(pipe(ends));
		close(ends[0]);
		TRY(write(ends[1], "x", 1));
		exit(0);
	}
	CHECK(wait(&status));
	say("%d", status);
}

CASE(signal_no_longer_ignored)
{
	int status;

	if (!CHECK(fork())) {
		signal(SIGUSR1, CHANGED ? SIG_DFL : SIG_IGN);
		CHECK(kill(getpid(), SIGUSR1));
		say("alive");
		say("and well");
		exit(0);
	}
	CHECK(wait(&status));
	say("%d", status);
}

CASE(lock_never_given_up)
{
	int first = create("file"), second = create("file");

	CHECK(flock(first, LOCK_EX));
	if (!CHANGED)
		CHECK(flock(first, LOCK_UN));
	TRY(flock(second, LOCK_EX | LOCK_NB));
}

CASE(lock_given_up_by_an_early_close)
{
	int first = create("file"), second = create("file");

	CHECK(flock(first, LOCK_EX));
	if (CHANGED)
		close(first);
	TRY(flock(second, LOCK_SH | LOCK_NB));
	close(first);
}

CASE(lock_through_the_descriptor_that_holds_it)
{
	int first = create("file"), second = create("file");

	CHECK(flock(first, LOCK_EX));
	TRY(flock(CHANGED ? first : second, LOCK_SH | LOCK_NB));
}

CASE(urgent_data_where_there_is_none)
{
	static const int types[] = { SOCK_STREAM, SOCK_SEQPACKET, SOCK_DGRAM };

	for (int i = 0; i < 3; i++) {
		int *ends = pair(types[i]);

		CHECK(write(ends[0], "x", 1));
		TRY(recv(ends[1], buffer, 1, CHANGED ? MSG_OOB : 0));
	}
	TRY(send(pair(SOCK_DGRAM)[0], "x", 1, CHANGED ? MSG_OOB : 0));
}

CASE(added_lock_query)
{
	struct flock range = { .l_type = F_WRLCK, .l_len = 4 };
	int first = create("file"), second = create("file");

	if (!CHANGED)
		return;
	CHECK(fcntl(first, F_OFD_GETLK, &range));
	say("%d", range.l_type);
	range.l_type = F_WRLCK;
	CHECK(fcntl(first, F_OFD_SETLK, &range));
	CHECK(fcntl(second, F_OFD_GETLK, &range));
	say("%d %ld", range.l_type, range.l_len);
}

CASE(added_connection_to_itself)
{
	int listener, client, server;

	if (!CHANGED)
		return;
	CHECK(listen(listener = bound(SOCK_STREAM, false), 1));
	client = CHECK(socket(AF_INET, SOCK_STREAM, 0));
	TRY(connect(client, (void *)&loopback, sizeof(loopback)));
	say("%d", poll(&(struct pollfd){ listener, POLLIN }, 1, -1));
	server = CHECK(accept(listener, NULL, NULL));
	put(client, "hello");
	close(client);
	say("%s", get(server));
	say("[%s]", get(server));
}

CASE(added_timeouts_and_sizes)
{
	struct timeval brief = { 0, 1000 };
	int *ends = pair(SOCK_DGRAM), size;

	if (!CHANGED)
		return;
	CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof(brief)));
	TRY(read(ends[0], buffer, 1));
	put(ends[1], "first");
	put(ends[1], "and second");
	CHECK(ioctl(ends[0], FIONREAD, &size));
	say("%d %ld", size, recv(ends[0], buffer, 1, MSG_TRUNC));
	alarm(100);
	say("%d", alarm(0));
}

CASE(added_name_lookup)
{
	struct addrinfo *found, hints = { .ai_flags = AI_ADDRCONFIG | AI_NUMERICHOST };

	if (CHANGED)
		say("%d", getaddrinfo("127.0.0.1", "80", &hints, &found));
}

CASE(added_pidfd_and_signalfd)
{
	sigset_t child_ends = only(SIGCHLD);
	struct signalfd_siginfo info;
	int signals, process;
	pid_t child;

	if (!CHANGED)
		return;
	mask(SIG_BLOCK, SIGCHLD);
	signals = CHECK(signalfd(-1, &child_ends, 0));
	if (!(child = CHECK(fork())))
		pause();
	process = CHECK(syscall(SYS_pidfd_open, child, 0));
	say("%d", poll(&(struct pollfd){ process, POLLIN }, 1, 0));
	TRY(syscall(SYS_pidfd_send_signal, process, SIGTERM, NULL, 0));
	say("%d", poll(&(struct pollfd){ process, POLLIN }, 1, -1));
	CHECK(read(signals, &info, sizeof(info)));
	say("%d %d", info.ssi_signo, info.ssi_status);
}

CASE(added_signal_at_the_death_of_a_parent)
{
	int ready[2], status;

	if (!CHANGED)
		return;
	CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	CHECK(pipe(ready));
	if (!CHECK(fork())) {
		if (CHECK(fork()))
			exit(!*get(ready[0]));
		CHECK(prctl(PR_SET_PDEATHSIG, SIGTERM));
		put(ready[1], "ready");
		pause();
	}
	while (wait(&status) > 0)
		if (status)
			say("%d", status);
}
