// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/unix_streams.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/reads.h"
#include "kernel/user/replay/world/io/unix_sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

/* A buffer has a head that fits a page beside Linux's own data, and up to eight more pages. */
#define MAX_HEAD (OD_PAGE - 320)
#define MAX_PIECE (MAX_HEAD + 8 * OD_PAGE)

static __u64 charge_of(const struct od_socket *socket)
{
	return socket->other ? socket->other->received.charge : 0;
}

static __u32 readiness(struct od_object *object)
{
	struct od_socket *socket = object->socket;

	return od_unix_readiness(socket) |
	       (od_has_unix_room(socket, charge_of(socket)) ? OD_ROOM : 0);
}

static long put(struct od_task *task, struct od_object *object, const struct od_write *data,
		__u64 done)
{
	struct od_socket *socket = object->socket, *other = socket->other;
	__u64 buffer = od_buffer_size(socket, true), size, paged;
	struct od_chunk *chunk;

	if (!other || socket->shutdown & OD_SENDS_NO_MORE)
		return other ? -EPIPE : -ENOTCONN;
	size = od_min(data->size - done, od_min(buffer / 2 - 64, MAX_PIECE));
	if (!size)
		return 0;
	if (charge_of(socket) + 1 >= buffer && !data->forced)
		return -EAGAIN;
	if (!other->object || other->shutdown & OD_RECEIVES_NO_MORE)
		return -EPIPE;
	paged = od_min(size, od_page_up(size - od_min(size, MAX_HEAD)));
	chunk = od_append_chunk(&other->received, task, data->bytes + done, size,
				od_buffer_charge(size - paged, paged));
	od_label_chunk(task, chunk, socket, other, !done);
	od_wake_socket(other, OD_ARRIVAL);
	return size;
}

static bool can_write(struct od_task *task)
{
	return readiness(task->wait.object) & POLLOUT ||
	       task->wait.object->socket->shutdown & OD_SENDS_NO_MORE;
}

static long write_stream(struct od_task *task, struct od_object *object,
			 const struct od_write *data)
{
	return od_write_pieces(task, object, data, put, can_write);
}

static void consume(struct od_object *object, __u64 size)
{
	struct od_socket *socket = object->socket;
	__u64 before = socket->received.charge;

	od_consume_chunks(&socket->received, size);
	if (socket->received.charge < before && od_other_end(socket) &&
	    od_has_unix_room(socket->other, socket->received.charge))
		od_wake_socket(socket->other, OD_ROOM);
}

static long ending(struct od_object *object, __u64 got)
{
	struct od_socket *socket = object->socket;

	(void)got;
	return od_take_socket_error(socket) ?: socket->shutdown & OD_RECEIVES_NO_MORE ? 0 : -EAGAIN;
}

static void release(struct od_object *object)
{
	od_hang_up_unix(object->socket);
	od_drop_chunks(&object->socket->received);
}

static long unsent(const struct od_object *object)
{
	return charge_of(object->socket);
}

const struct od_kind od_unix_stream_kind = {
	.read = od_read_bytes,
	.write = write_stream,
	.readiness = readiness,
	.release = release,
	.unread = od_count_held,
	.unsent = unsent,
	.shutdown = od_shut_down_unix,
	.is_contained = od_is_always_contained,
	.depart = od_depart_socket,
	.repeat = od_repeat_socket_error,
	.held = od_received_by,
	.consume = consume,
	.ending = ending,
};
