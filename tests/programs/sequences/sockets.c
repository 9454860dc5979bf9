// SPDX-License-Identifier: MIT
/* Unix, TCP and UDP sockets, all of whose ends are in the sequence. */
#include "sequences.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#define FIRST_EPHEMERAL 32768
#define MAX_PASSED 3

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_un local;
		struct sockaddr_in internet;
	};
	socklen_t size;
	enum kind kind;
};

/* Only these are called: of any other, a replay cannot know that nothing outside has it. */
static struct address known[64];
static unsigned int known_count;
/* Versions of Linux differ on what a TCP socket may do that has stopped listening, or failed. */
static bool some_were_reused;

static const char *name_of(const struct address *address)
{
	const char *path = address->local.sun_path;
	int port = ntohs(address->internet.sin_port);
	static char text[64];

	if (address->size <= sizeof(sa_family_t))
		sprintf(text, "unnamed/%u", address->size);
	else if (address->any.sa_family == AF_INET)
		sprintf(text, "%s:%d", inet_ntoa(address->internet.sin_addr),
			port < FIRST_EPHEMERAL ? port : -1);
	else if (*path || path[1] == 'x')
		sprintf(text, "%s%.20s/%u", *path ? "" : "@", path + !*path, address->size);
	else
		sprintf(text, "automatic/%u", address->size);
	return text;
}

static void learn(const struct slot *slot)
{
	struct address *address = &known[known_count++ % 64];

	*address = (struct address){ .size = sizeof(address->local), .kind = slot->kind };
	CHECK(getsockname(slot->fd, &address->any, &address->size));
	if (slot->kind & (TCP | UDP))
		address->internet.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
}

static const struct address *some_address(enum kind kind)
{
	unsigned int back = below(3), choice = below(10);

	if (!choice && known_count && kind & UNIX && known->kind & UNIX && *known->local.sun_path)
		return known;
	for (unsigned int i = known_count < 64 ? known_count : 64; i--;)
		if (known[i].kind & kind && (!back-- || !i))
			return &known[i];
	for (unsigned int i = 0; i < known_count && i < 64; i++)
		if (known[i].kind & kind)
			return &known[i];
	return NULL;
}

/* Without one, versions of Linux find different faults first. */
bool has_recipient(const struct slot *slot)
{
	struct address address = { .size = sizeof(address.local) };

	return slot->kind != UNIX_DATAGRAMS || !getpeername(slot->fd, &address.any, &address.size);
}

static long set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static int type_of(enum kind kind)
{
	return kind & (UNIX_STREAM | TCP) ? SOCK_STREAM
	       : kind == UNIX_PACKETS	  ? SOCK_SEQPACKET
					  : SOCK_DGRAM;
}

static bool bind_somewhere(const struct slot *slot)
{
	struct address address = { .local.sun_family = AF_UNIX };
	int way = below(5), which = below(3);

	if (slot->kind & (TCP | UDP)) {
		address.internet =
			(struct sockaddr_in){ AF_INET,
					      htons(way < 2 ? 0 : 2000 + seed % 9000 * 3 + which),
					      { htonl(below(3) ? INADDR_LOOPBACK : INADDR_ANY) } };
		address.size = sizeof(address.internet);
	} else if (way < 2) {
		sprintf(address.local.sun_path, "socket-%d", which);
		address.size = sizeof(address.local);
	} else {
		address.size = offsetof(struct sockaddr_un, sun_path);
		if (way < 4)
			address.size +=
				1 + sprintf(address.local.sun_path + 1, "x%u-%d", seed, which);
	}
	if (show(bind(slot->fd, &address.any, address.size), "bind(%d, %s)", slot->number,
		 name_of(&address)))
		return false;
	learn(slot);
	return true;
}

/* Nagle's algorithm and the time for which a closed connection keeps its port both need timers. */
static struct slot *open_socket(enum kind kind)
{
	int fd = CHECK(socket(kind & UNIX ? AF_UNIX : AF_INET, type_of(kind) | SOCK_NONBLOCK, 0));
	struct slot *slot = keep(fd, kind);

	show(slot->number, "socket(%#x)", kind);
	if (kind == TCP) {
		CHECK(set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1));
		CHECK(set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1));
	}
	/* A recording does not hold the port that a socket gets with its first datagram. */
	while (kind == UDP && mixed && !bind_somewhere(slot))
		;
	return slot;
}

/* A full listener leaves a TCP caller to try again a second later, so that one gives up. */
static void call(struct slot *slot)
{
	const struct address *to = some_address(slot->kind);
	struct pollfd entry = { slot->fd, POLLOUT };

	if (!to)
		return;
	if (!show(connect(slot->fd, &to->any, to->size), "connect(%d, %s)", slot->number,
		  name_of(to)) ||
	    errno != EINPROGRESS || show(poll(&entry, 1, 0), "poll(%d)", slot->number))
		return;
	show(shutdown(slot->fd, SHUT_RDWR), "shutdown(%d)", slot->number);
	drop(slot);
}

static void take_call(struct slot *listener)
{
	struct address from = { .size = sizeof(from.local) };
	struct slot copy = *listener;
	struct slot *slot = keep(accept4(copy.fd, &from.any, &from.size, SOCK_NONBLOCK), copy.kind);

	show(slot ? slot->number : -1, "accept(%d) %s", copy.number, slot ? name_of(&from) : "");
}

static void serve(enum kind kind)
{
	struct slot *slot = open_socket(kind);
	int backlog = ONE_OF(0, 1, 5, 5, 5);

	if (bind_somewhere(slot) && type_of(kind) != SOCK_DGRAM)
		show(listen(slot->fd, backlog), "listen(%d, %d)", slot->number, backlog);
}

static bool listens(const struct slot *slot)
{
	int answer;

	CHECK(getsockopt(slot->fd, SOL_SOCKET, SO_ACCEPTCONN, &answer,
			 &(socklen_t){ sizeof(answer) }));
	return answer;
}

static void accept_all(enum kind kind)
{
	for (int i = 0; i < SLOTS; i++)
		if (slots[i].kind & kind && listens(&slots[i]))
			take_call(&slots[i]);
}

static void dial(enum kind kind)
{
	if (!some_address(kind))
		serve(kind);
	call(open_socket(kind));
	if (below(4))
		accept_all(kind);
}

#define SOME_UNIX ONE_OF(UNIX_STREAM, UNIX_STREAM, UNIX_PACKETS, UNIX_DATAGRAMS)

OPERATION(unix_pairs, socketpair, 4)
{
	enum kind kind = SOME_UNIX;
	int fds[2];

	CHECK(socketpair(AF_UNIX, type_of(kind) | SOCK_NONBLOCK, 0, fds));
	for (int i = 0; i < 2; i++)
		show(keep(fds[i], kind)->number, "socketpair(%#x)", kind);
}

OPERATION(unix_names, serve_unix, 2)
{
	serve(SOME_UNIX);
}

OPERATION(unix_names, dial_unix, 6)
{
	dial(SOME_UNIX);
}

OPERATION(unix_names, unlink_socket, 1)
{
	show(unlink("socket-0"), "unlink(socket-0)");
}

OPERATION(tcp, serve_tcp, 1)
{
	serve(TCP);
}

OPERATION(tcp, dial_tcp, 6)
{
	dial(TCP);
}

OPERATION(tcp, reset, 1)
{
	struct slot *slot = pick(TCP);

	if (!slot)
		return;
	show(setsockopt(slot->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			sizeof(struct linger)),
	     "SO_LINGER(%d)", slot->number);
	drop(slot);
}

OPERATION(udp, serve_udp, 3)
{
	serve(UDP);
}

OPERATION(udp, dial_udp, 4)
{
	dial(UDP);
}

OPERATION(sockets, out_of_turn, 3)
{
	struct slot *slot = pick(SOCKET);

	if (!slot || (slot->kind == TCP && some_were_reused))
		return;
	switch (below(5)) {
	case 0:
		return (void)bind_somewhere(slot);
	case 1:
		return (void)show(listen(slot->fd, 5), "listen(%d)", slot->number);
	case 2:
		return take_call(slot);
	case 3:
		return (void)open_socket(slot->kind);
	}
	call(slot);
	some_were_reused |= slot->kind == TCP;
}

OPERATION(sockets, shutdown, 2)
{
	struct slot *slot = pick(SOCKET);
	int how = ONE_OF(SHUT_RD, SHUT_WR, SHUT_WR, SHUT_RDWR);

	if (!slot)
		return;
	some_were_reused |= slot->kind == TCP && listens(slot);
	show(shutdown(slot->fd, how), "shutdown(%d, %d)", slot->number, how);
}

OPERATION(sockets, names, 2)
{
	struct slot *slot = pick(SOCKET);

	for (int own = 0; slot && own < 2; own++) {
		struct address address = { .size = sizeof(address.local) };
		long result = own ? getsockname(slot->fd, &address.any, &address.size)
				  : getpeername(slot->fd, &address.any, &address.size);

		show(result, "%s(%d) %s", own ? "getsockname" : "getpeername", slot->number,
		     result ? "" : name_of(&address));
	}
}

OPERATION(sockets, get_option, 3)
{
	struct slot *slot = pick(SOCKET);
	int name = ONE_OF(SO_ERROR, SO_ERROR, SO_ERROR, SO_TYPE, SO_ACCEPTCONN, SO_PEERCRED,
			  SO_SNDBUF, SO_RCVLOWAT);
	socklen_t size = sizeof(struct ucred);
	int value[3] = { 0 };
	long result;

	/* TCP sizes its buffers by what it measures. */
	if (!slot || (name == SO_SNDBUF && slot->kind == TCP))
		return;
	result = getsockopt(slot->fd, SOL_SOCKET, name, value, &size);
	show(result
		     ?: name == SO_PEERCRED && *value ? *value == getpid()
						      : *value,
	     "getsockopt(%d, %d) %d", slot->number, name, value[1]);
}

OPERATION(sockets, set_option, 2)
{
	struct slot *slot = pick(UNIX);
	int name = ONE_OF(SO_SNDBUF, SO_SNDBUF, SO_PASSCRED, SO_RCVLOWAT);
	int value = name == SO_SNDBUF ? ONE_OF(1, 5000, 40000) : ONE_OF(0, 1, 50);

	if (slot)
		show(set_option(slot->fd, SOL_SOCKET, name, value), "setsockopt(%d, %d, %d)",
		     slot->number, name, value);
}

/* Only what holds no descriptors is passed, since Linux frees circles of them when it pleases. */
OPERATION(sockets, send, 8)
{
	struct slot *slot = pick(SOCKET), *passed = pick(PIPE | EVENTFD);
	int flags = ONE_OF(0, 0, MSG_NOSIGNAL, MSG_DONTWAIT, MSG_MORE, MSG_EOR), count = 0;
	const struct address *to = slot ? some_address(slot->kind) : NULL;
	struct iovec bytes = { (void *)some_bytes(), slot ? some_size(slot) : 0 };
	struct msghdr message = { .msg_iov = &bytes, .msg_iovlen = 1 };
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(MAX_PASSED * sizeof(int))];
	} control = { .header = { 0, SOL_SOCKET, SCM_RIGHTS } };

	if (!slot)
		return;
	/* TCP sends what it holds back when a timer runs out. */
	if (slot->kind == TCP)
		flags &= ~MSG_MORE;
	if (to && below(type_of(slot->kind) == SOCK_DGRAM ? 2 : 12) == 0) {
		message.msg_name = (void *)to;
		message.msg_namelen = to->size;
	}
	if (!message.msg_name && !has_recipient(slot))
		return;
	if (slot->kind & UNIX && passed && below(2)) {
		for (count = 0; count < MAX_PASSED && (!count || below(2)); count++)
			((int *)CMSG_DATA(&control.header))[count] = passed->fd;
		control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(count * sizeof(int));
	}
	show(sendmsg(slot->fd, &message, flags), "sendmsg(%d, %zu, %#x) with %d to %s",
	     slot->number, bytes.iov_len, flags, count,
	     message.msg_name ? name_of(to) : "its peer");
}

/* At the end of a stream the user is root, whose number depends on the namespace. */
static void show_control(struct msghdr *message, bool is_end)
{
	for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header;
	     header = CMSG_NXTHDR(message, header)) {
		const int *words = (int *)CMSG_DATA(header);
		int count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);

		if (header->cmsg_type == SCM_CREDENTIALS)
			show(count > 1 && (*words || !is_end) ? words[1] : 0,
			     "credentials, %d words, of %s", count,
			     !count		  ? ""
			     : *words == getpid() ? "itself"
			     : *words		  ? "another"
						  : "nobody");
		for (int i = 0; header->cmsg_type == SCM_RIGHTS && i < count; i++) {
			show(fcntl(words[i], F_GETFD), "a descriptor with flags %#x",
			     fcntl(words[i], F_GETFL));
			close(words[i]);
		}
	}
}

OPERATION(sockets, receive, 9)
{
	static char room[MAX_BYTES];
	struct slot *slot = pick(SOCKET);
	int flags = ONE_OF(0, 0, 0, MSG_PEEK, MSG_TRUNC, MSG_WAITALL, MSG_PEEK | MSG_TRUNC,
			   MSG_DONTWAIT, MSG_CMSG_CLOEXEC, MSG_PEEK | MSG_WAITALL, MSG_ERRQUEUE);
	struct iovec bytes = { room, slot ? some_size(slot) : 0 };
	struct address from = { 0 };
	long control[16], got;
	struct msghdr message = { &from,   sizeof(from.local),
				  &bytes,  1,
				  control, ONE_OF(0, 16, 20, 24, 40, 128, 128) };

	if (!slot)
		return;
	memset(room, 0, bytes.iov_len);
	got = recvmsg(slot->fd, &message, flags);
	from.size = message.msg_namelen;
	if (got < 0)
		return (void)show(got, "recvmsg(%d, %zu, %#x)", slot->number, bytes.iov_len, flags);
	show(got, "recvmsg(%d, %zu, %#x) %x from %s, flags %#x, control %zu", slot->number,
	     bytes.iov_len, flags, digest(room, got < (long)bytes.iov_len ? got : bytes.iov_len),
	     name_of(&from), message.msg_flags, message.msg_controllen);
	show_control(&message, !got);
}

OPERATION(sockets, count_unsent, 1)
{
	struct slot *slot = pick(UNIX);
	int count;

	if (slot)
		show(ioctl(slot->fd, TIOCOUTQ, &count) ?: count, "TIOCOUTQ(%d)", slot->number);
}
