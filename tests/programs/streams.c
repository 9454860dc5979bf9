// SPDX-License-Identifier: MIT
/* Like outcomes.c: changes whose calls wait for each other, which random sequences leave out. */
#include "cases.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define LOTS (1 << 20)
#define MOMENT 20000

static char bytes[LOTS];

static const char *outcome(long result)
{
	static char text[32];

	sprintf(text, "%ld", result);
	return result == -1 ? strerrorname_np(errno) : text;
}

static long drain(int fd)
{
	long total = 0, got;

	while ((got = CHECK(read(fd, bytes, 50000))))
		total += got;
	return total;
}

static void unblock(int fd)
{
	CHECK(fcntl(fd, F_SETFL, O_NONBLOCK));
}

CASE(large_write_waits_for_its_reader)
{
	for (int type = 0; CHANGED && type < 2; type++) {
		int fds[2];
		pid_t reader;

		CHECK(type ? socketpair(AF_UNIX, SOCK_STREAM, 0, fds) : pipe(fds));
		reader = IN_CHILD(close(fds[1]); _exit(drain(fds[0]) != LOTS));
		say("%s", outcome(write(fds[1], bytes, LOTS)));
		close(fds[1]);
		say("%d", reap(reader));
	}
}

CASE(recorded_write_that_no_longer_waits_is_cut_short)
{
	int fds[2], go[2];
	pid_t reader;
	long sent;

	CHECK(pipe(fds));
	CHECK(pipe(go));
	reader = IN_CHILD(close(fds[1]); get(go[0]); drain(fds[0]));
	if (CHANGED)
		unblock(fds[1]);
	else
		put(go[1], "go");
	sent = write(fds[1], bytes, LOTS);
	put(go[1], "go");
	close(fds[1]);
	reap(reader);
	say("%ld", sent);
}

CASE(small_writes_are_not_mixed)
{
	int fds[2], records = 0, broken = 0;
	pid_t writers[2];

	CHECK(pipe(fds));
	for (int i = 0; i < 2; i++)
		writers[i] = IN_CHILD(memset(bytes, 'a' + i, 3000);
				      for (int n = 0; n < (CHANGED ? 100 : 1); n++)
					      CHECK(write(fds[1], bytes, 3000)));
	close(fds[1]);
	for (FILE *in = fdopen(fds[0], "r"); fread(bytes, 3000, 1, in); records++)
		broken += !!memcmp(bytes, bytes + 1, 2999);
	say("%d %d %d", records, broken, reap(writers[0]) + reap(writers[1]));
}

CASE(waitall_gathers_more_than_a_buffer)
{
	int fds[2];
	pid_t writer;

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	writer = IN_CHILD(for (int i = 0; i < (CHANGED ? 64 : 1); i++)
				  CHECK(write(fds[1], bytes, LOTS / 64)));
	close(fds[1]);
	say("%s", outcome(recv(fds[0], bytes, LOTS, MSG_WAITALL)));
	reap(writer);
}

CASE(timeouts_end_a_wait_with_what_was_moved)
{
	struct timeval limit = { 0, MOMENT };
	int fds[2];

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	if (!CHANGED)
		return;
	CHECK(setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
	CHECK(setsockopt(fds[1], SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)));
	say("%s", outcome(read(fds[0], bytes, 1)));
	say("%s", outcome(write(fds[1], bytes, LOTS)));
	say("%s", outcome(write(fds[1], bytes, LOTS)));
	say("%s", outcome(recv(fds[0], bytes, LOTS, MSG_WAITALL)));
}

CASE(connect_waits_for_room_at_the_listener)
{
	struct sockaddr_un name = { AF_UNIX, "socket" };
	int listener = CHECK(socket(AF_UNIX, SOCK_STREAM, 0));
	pid_t caller;

	CHECK(bind(listener, (void *)&name, sizeof(name)));
	CHECK(listen(listener, 0));
	caller = IN_CHILD(for (int i = 0; i < (CHANGED ? 4 : 1); i++) {
		int fd = CHECK(socket(AF_UNIX, SOCK_STREAM, 0));

		CHECK(connect(fd, (void *)&name, sizeof(name)));
		dprintf(fd, "call %d", i);
	});
	for (int i = 0; i < (CHANGED ? 4 : 1); i++) {
		int fd = CHECK(accept(listener, NULL, NULL));
		struct ucred peer;

		CHECK(getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }));
		say("%s %d", get(fd), peer.pid == caller);
	}
	say("%d", reap(caller));
}

CASE(datagrams_wait_for_room_and_carry_the_new_bytes)
{
	struct sockaddr_un name = { AF_UNIX, "socket" };
	int receiver = CHECK(socket(AF_UNIX, SOCK_DGRAM, 0)), count = CHANGED ? 30 : 2;
	pid_t sender;

	CHECK(bind(receiver, (void *)&name, sizeof(name)));
	sender = IN_CHILD(int fd = CHECK(socket(AF_UNIX, SOCK_DGRAM, 0));
			  CHECK(connect(fd, (void *)&name, sizeof(name)));
			  for (int i = 0; i < count; i++) dprintf(fd, "%d of %d", i, count));
	for (int i = 0; i < count; i++)
		say("%s", get(receiver));
	say("%d", reap(sender));
}

CASE(ipv4_caller_reaches_an_ipv6_listener)
{
	struct sockaddr_in6 any = { AF_INET6 }, from;
	struct sockaddr_in to = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = CHANGED ? socket(AF_INET6, SOCK_STREAM, 0) : -1, client, served;
	socklen_t size = sizeof(any);

	say("%d", CHANGED);
	if (listener < 0)
		return;
	CHECK(bind(listener, (void *)&any, size));
	CHECK(listen(listener, 1));
	CHECK(getsockname(listener, (void *)&any, &size));
	to.sin_port = any.sin6_port;
	CHECK(connect(client = CHECK(socket(AF_INET, SOCK_STREAM, 0)), (void *)&to, sizeof(to)));
	served = CHECK(accept(listener, (void *)&from, &size));
	say("from %s", inet_ntop(AF_INET6, &from.sin6_addr, bytes, 64));
	CHECK(getsockname(served, (void *)&from, &size));
	say("to %s", inet_ntop(AF_INET6, &from.sin6_addr, bytes, 64));
	put(client, "unread");
	close(served);
	say("%s", outcome(read(client, bytes, 1)));
}

CASE(splice_moves_what_the_pipe_takes)
{
	int file = create("file"), in[2], through[2], out[2], left;

	CHECK(write(file, bytes, LOTS));
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, in));
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, out));
	CHECK(pipe(through));
	put(in[1], CHANGED ? "the new request" : "a request");
	say("%s", outcome(splice(in[0], NULL, through[1], NULL, 12, 0)));
	say("%s", outcome(splice(through[0], NULL, out[1], NULL, 100, 0)));
	CHECK(ioctl(in[0], FIONREAD, &left));
	say("%s, and %d", get(out[0]), left);
	if (!CHANGED)
		return;
	say("%s", outcome(sendfile(through[1], file, &(off_t){ 0 }, LOTS)));
	say("%s", outcome(splice(in[0], NULL, through[1], NULL, 12, SPLICE_F_NONBLOCK)));
	say("%s", outcome(splice(in[0], NULL, out[1], NULL, 12, 0)));
	say("%s", get(in[0]));
}

CASE(fifo_has_several_ends)
{
	pid_t writers[2];
	int fd, keeper;

	if (!CHANGED)
		return;
	CHECK(mkfifo("fifo", 0600));
	writers[0] = IN_CHILD(CHECK(write(CHECK(open("fifo", O_WRONLY)), bytes, LOTS)));
	fd = CHECK(open("fifo", O_RDONLY));
	keeper = CHECK(open("fifo", O_WRONLY));
	writers[1] = IN_CHILD(CHECK(write(keeper, bytes, LOTS)));
	close(keeper);
	say("%ld", drain(fd));
	say("%d", reap(writers[0]) + reap(writers[1]));
}

static long lock_byte(int fd, int at)
{
	return fcntl(fd, F_SETLKW, &(struct flock){ F_WRLCK, SEEK_SET, at, 1 });
}

CASE(one_of_two_lockers_is_told_of_the_deadlock)
{
	int fd = create("file"), ready[2], refusals;
	pid_t rival;

	CHECK(pipe(ready));
	CHECK(lock_byte(fd, 0));
	rival = IN_CHILD(CHECK(lock_byte(fd, 1)); put(ready[1], "held");
			 _exit(CHANGED && lock_byte(fd, 0) && errno == EDEADLK));
	get(ready[0]);
	refusals = lock_byte(fd, 1) && errno == EDEADLK;
	close(fd);
	say("%d", refusals + reap(rival));
}

CASE(wake_passes_through_nested_sets)
{
	int inner = CHECK(eventfd(0, 0)), counter = inner, set = -1;
	struct epoll_event event = { EPOLLIN | EPOLLET };
	pid_t waker;

	for (int depth = 0; depth < (CHANGED ? 6 : 1); depth++) {
		int outer = CHECK(epoll_create1(0));
		long result = epoll_ctl(outer, EPOLL_CTL_ADD, inner, &event);

		say("%s", outcome(result));
		set = inner = result ? inner : outer;
	}
	waker = IN_CHILD(usleep(MOMENT); CHECK(eventfd_write(counter, 1)));
	say("%s", outcome(epoll_wait(set, &event, 1, -1)));
	say("%s", outcome(epoll_wait(set, &event, 1, 1)));
	reap(waker);
}

CASE(select_tells_the_time_that_is_left)
{
	struct timeval limit = { 1000 };
	int fds[2];
	fd_set set;

	if (!CHANGED)
		return;
	CHECK(pipe(fds));
	FD_ZERO(&set);
	FD_SET(fds[0], &set);
	IN_CHILD(usleep(MOMENT); put(fds[1], "x"));
	say("%s", outcome(select(fds[0] + 1, &set, NULL, NULL, &limit)));
	say("%d", limit.tv_sec > 900 && limit.tv_sec < 1000);
	say("%s", outcome(ppoll(NULL, 0, &(struct timespec){ 0, -1 }, NULL)));
	CHECK(wait(NULL));
}

CASE(interfaces_and_the_state_of_a_connection)
{
	struct sockaddr_in name = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = CHECK(socket(AF_INET, SOCK_STREAM, 0)), client;
	socklen_t size = sizeof(name);
	unsigned char state;

	CHECK(bind(listener, (void *)&name, size));
	CHECK(listen(listener, 1));
	CHECK(getsockname(listener, (void *)&name, &size));
	CHECK(connect(client = CHECK(socket(AF_INET, SOCK_STREAM, 0)), (void *)&name, size));
	if (!CHANGED)
		return;
	say("%u %s", if_nametoindex("lo"), if_indextoname(1, bytes));
	for (int i = 0; i < 2; i++) {
		CHECK(getsockopt(i ? client : listener, IPPROTO_TCP, TCP_INFO, &state,
				 &(socklen_t){ 1 }));
		say("%d", state);
	}
}

CASE(a_dropped_bind_leaves_no_file)
{
	struct sockaddr_un name = { AF_UNIX, "socket" };
	int fd = CHECK(socket(AF_UNIX, SOCK_STREAM, 0));

	if (!CHANGED)
		CHECK(bind(fd, (void *)&name, sizeof(name)));
	say("%s", outcome(unlink("socket")));
}
