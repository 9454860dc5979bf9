// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/unix_sockets.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/messages.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <asm/ioctls.h>

#define CACHE_LINE 64
#define SHARED_INFO 320
#define MAX_BLOCK (4 * OD_PAGE)
#define MAX_HEAD (MAX_BLOCK - SHARED_INFO)

struct charges {
	__u32 by_lines[MAX_HEAD / CACHE_LINE + 1];
};
OD_SHARED(struct charges, charges);

/* The sizes of Linux's structures vary with its version, so the kernel is asked. */
static __u32 measure(__u64 size)
{
	static const char zeros[MAX_HEAD];
	int fds[2], charge = size;

	if (od_sys(socketpair, OD_AF_UNIX, OD_SOCK_DGRAM, 0, fds))
		return charge;
	od_sys(write, fds[0], zeros, size);
	od_sys(ioctl, fds[0], TIOCOUTQ, &charge);
	od_sys(close, fds[0]);
	od_sys(close, fds[1]);
	return charge;
}

__u32 od_buffer_charge(__u64 head, __u64 paged)
{
	__u64 lines = (od_min(head, MAX_HEAD) + CACHE_LINE - 1) / CACHE_LINE;
	__u32 *known = &charges->by_lines[lines];
	__u64 block = MAX_BLOCK;

	*known = *known ?: measure(lines * CACHE_LINE);
	/* A larger block is rounded up to a power of two. */
	while (block < head + SHARED_INFO)
		block *= 2;
	return *known + block - MAX_BLOCK + od_page_up(paged);
}

void od_label_chunk(struct od_task *task, struct od_chunk *chunk, const struct od_socket *socket,
		    const struct od_socket *receiver, bool passes)
{
	if (!task)
		return;
	if (receiver->unaccepted || od_takes_credentials(receiver->object) ||
	    od_takes_credentials(socket->object))
		chunk->credentials = od_ucred_of(task, false);
	chunk->passed_count = passes ? od_hold_passed(task, NULL) : 0;
	if (!chunk->passed_count)
		return;
	chunk->passed = od_alloc(chunk->passed_count * sizeof(*chunk->passed));
	od_hold_passed(task, chunk->passed);
}

bool od_has_unix_room(struct od_socket *socket, __u64 charge)
{
	return (charge + 1) * 4 <= od_buffer_size(socket, true);
}

__u32 od_unix_readiness(const struct od_socket *socket)
{
	__u32 events = (socket->error ? POLLERR : 0) | (socket->received.first ? OD_READABLE : 0);

	if (socket->shutdown & OD_RECEIVES_NO_MORE)
		events |= OD_READABLE | POLLRDHUP;
	if (socket->shutdown == OD_SHUT_DOWN || (od_has_connections(socket) && !socket->connected))
		events |= POLLHUP;
	return events;
}

long od_shut_down_unix(struct od_object *object, int how)
{
	struct od_socket *socket = object->socket, *other = socket->other;

	socket->shutdown |= how;
	od_wake_socket(socket, OD_ALL_EVENTS);
	if (!other || !od_has_connections(socket))
		return 0;
	other->shutdown |= (how & OD_RECEIVES_NO_MORE ? OD_SENDS_NO_MORE : 0) |
			   (how & OD_SENDS_NO_MORE ? OD_RECEIVES_NO_MORE : 0);
	od_wake_socket(other, OD_ALL_EVENTS);
	return 0;
}

void od_hang_up_unix(struct od_socket *socket)
{
	struct od_socket *other = socket->other;

	if (!other || !od_has_connections(socket))
		return;
	other->shutdown = OD_SHUT_DOWN;
	if ((socket->received.first && socket->received.first->size) || socket->unaccepted)
		other->error = ECONNRESET;
	od_wake_socket(other, OD_ALL_EVENTS);
}
