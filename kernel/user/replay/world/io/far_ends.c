// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/far_ends.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/connections.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/ports.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/objects/objects.h"

static struct od_object *new_end(int domain, int type, struct od_bytes address, __u32 id)
{
	struct od_object *end = od_object_new(OD_OBJECT_SOCKET);

	end->users = end->opened = true;
	end->flags = type == OD_SOCK_STREAM ? 0 : OD_OBJECT_DATAGRAM;
	end->descriptor = (struct od_descriptor){ .open_flags = O_RDWR, .mode = S_IFSOCK | 0777 };
	od_socket_begin(end, domain, type, 0);
	end->socket->far = id;
	end->socket->local = address.size > 2 ? od_keep_address(address) : NULL;
	end->socket->bound = true;
	return end;
}

struct od_object *od_dial(struct od_bytes to, struct od_bytes from, __u32 id)
{
	const struct od_socket *taker =
		od_find_taker(NULL, &(struct od_socket){ .type = OD_SOCK_STREAM }, to);
	struct od_object *end;

	if (!taker || !taker->listening)
		return NULL;
	end = new_end(taker->domain, taker->type, from, id);
	if (!end->socket->local && taker->domain != OD_AF_UNIX) {
		end->socket->bound = false;
		od_choose_source(end->socket, to);
	}
	od_mark_diverged(taker->object);
	od_call_listener(NULL, end, taker->object, NULL, to);
	return end;
}

long od_connect_far(struct od_task *task, struct od_object *object, __u32 id,
		    struct od_object **end)
{
	struct od_bytes to = od_destination(&task->call);
	struct od_socket *socket = od_socket_of(object);

	*end = new_end(socket->domain, socket->type, to, id);
	od_choose_source(socket, to);
	od_join_sockets(object, *end);
	od_wake_socket(socket, OD_ALL_EVENTS);
	if (socket->domain == OD_AF_UNIX || !od_has_connections(socket) ||
	    !od_is_nonblocking(task, object))
		return 0;
	socket->as.tcp.connecting = true;
	return -EINPROGRESS;
}

__u32 od_far_id(const struct od_object *end)
{
	return end->socket->far;
}

void od_far_write(struct od_object *end, const void *bytes, __u64 size)
{
	end->operations->write(NULL, end, &(struct od_write){ bytes, size, OD_NO_OFFSET, true });
}

long od_far_read(struct od_object *end, void *bytes, __u64 room)
{
	struct od_socket *socket = end->socket;
	const struct od_chunks *held = &socket->received;

	if (!held->first)
		return od_take_socket_error(socket) == -ECONNRESET ? -ECONNRESET
		       : socket->shutdown & OD_RECEIVES_NO_MORE || !od_other_end(socket) ? 0
											 : -EAGAIN;
	room = od_min(room, socket->type == OD_SOCK_STREAM ? held->size : held->first->size);
	od_copy_chunks(held, bytes, room, false);
	end->operations->consume(end, room);
	return room;
}

void od_far_shutdown(struct od_object *end)
{
	end->operations->shutdown(end, OD_SENDS_NO_MORE);
}
