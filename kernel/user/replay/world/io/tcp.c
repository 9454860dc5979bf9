// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/tcp.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/ports.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/reads.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"

/* What Linux lets a connection on loopback grow to. */
#define USUAL_ROOM (5 << 19)

static bool is_open(const struct od_socket *socket)
{
	return socket->connected && !socket->as.tcp.broken;
}

static __u64 room_of(struct od_socket *socket)
{
	if (!od_has_buffer_size(socket, true))
		return USUAL_ROOM;
	return od_buffer_size(socket, true) + od_buffer_size(socket->other, false);
}

static bool has_room(struct od_socket *socket)
{
	return !od_other_end(socket) || socket->other->received.size <= room_of(socket) / 3 * 2;
}

/* Linux holds corked bytes back for 200 ms, which a reader that does not wait would notice. */
static void note_cork(const struct od_socket *reader)
{
	const struct od_socket *writer = reader->other;

	if (reader->received.first && od_other_end(reader) && !writer->as.tcp.has_ended &&
	    (writer->as.tcp.has_more || od_is_newly_corked(writer)) &&
	    od_has_timeout(od_world->running))
		od_guess("bytes that the change holds back with TCP_CORK or MSG_MORE arrived at "
			 "once");
}

static __u32 readiness(struct od_object *object)
{
	struct od_socket *socket = object->socket;
	__u32 events = socket->error ? POLLERR : 0;

	note_cork(socket);
	if (socket->shutdown == OD_SHUT_DOWN || !is_open(socket))
		events |= POLLHUP;
	if (socket->shutdown & OD_RECEIVES_NO_MORE)
		events |= OD_READABLE | POLLRDHUP;
	if (socket->as.tcp.unanswered)
		return events;
	if (socket->received.first && socket->received.size >= od_low_water(socket))
		events |= OD_READABLE;
	return events | (socket->shutdown & OD_SENDS_NO_MORE || has_room(socket) ? OD_WRITABLE : 0);
}

static void break_off(struct od_socket *socket)
{
	socket->as.tcp.broken = true;
	socket->as.tcp.unanswered = false;
	socket->shutdown = OD_SHUT_DOWN;
	if (od_port_in(od_address_of(socket->chosen)))
		return;
	od_vacate_address(socket);
	socket->bound = false;
}

void od_reset_tcp(struct od_socket *socket)
{
	if (!socket || !socket->object || !is_open(socket))
		return;
	socket->error = socket->as.tcp.unanswered			       ? ECONNREFUSED
			: socket->as.tcp.finished && !socket->as.tcp.has_ended ? EPIPE
									       : ECONNRESET;
	break_off(socket);
	od_wake_socket(socket, OD_ALL_EVENTS);
}

static void send_end(struct od_socket *socket)
{
	struct od_socket *other = socket->other;

	if (!is_open(socket) || !other || socket->as.tcp.has_ended)
		return;
	socket->as.tcp.has_ended = true;
	if (socket->as.tcp.finished)
		break_off(socket);
	if (!other->object || !is_open(other))
		return;
	other->as.tcp.finished = true;
	other->shutdown |= OD_RECEIVES_NO_MORE;
	if (other->as.tcp.has_ended)
		break_off(other);
	od_wake_socket(other, OD_ALL_EVENTS);
}

static void deliver(struct od_task *task, struct od_socket *socket, const char *bytes, __u64 size)
{
	struct od_socket *other = socket->other;

	if (!other->object || !is_open(other) || other->other != socket ||
	    (other->as.tcp.has_ended && other->shutdown & OD_RECEIVES_NO_MORE)) {
		od_reset_tcp(other->other == socket ? other : NULL);
		return od_reset_tcp(socket);
	}
	od_append_chunk(&other->received, task, bytes, size, 0);
	if (other->received.size >= od_low_water(other))
		od_wake_socket(other, OD_ARRIVAL);
}

static long put(struct od_task *task, struct od_object *object, const struct od_write *data,
		__u64 done)
{
	struct od_socket *socket = object->socket;
	__u64 size = data->size - done, room;

	if (socket->error || !is_open(socket) || socket->shutdown & OD_SENDS_NO_MORE)
		return (done ? 0 : od_take_socket_error(socket)) ?: -EPIPE;
	if (socket->as.tcp.unanswered && !data->forced)
		return -EAGAIN;
	if (!size)
		return 0;
	room = od_other_end(socket) && !data->forced ? room_of(socket) : ~0ul;
	size = od_min(size, room - od_min(room, socket->other->received.size));
	socket->as.tcp.cramped |= done + size < (task ? task->call.data.size : 0);
	if (size)
		deliver(task, socket, data->bytes + done, size);
	return (long)size ?: -EAGAIN;
}

static bool can_write(struct od_task *task)
{
	return readiness(task->wait.object) & (POLLOUT | POLLERR);
}

static bool had_more(const struct od_step *step)
{
	struct od_call recorded;

	if (step)
		od_call_of(step, &recorded);
	return step && od_io_flags(&recorded) & OD_MSG_MORE;
}

static long write_tcp(struct od_task *task, struct od_object *object, const struct od_write *data)
{
	object->socket->as.tcp.has_more =
		task && od_io_flags(&task->call) & OD_MSG_MORE && !had_more(task->step);
	return od_write_pieces(task, object, data, put, can_write);
}

static void consume(struct od_object *object, __u64 size)
{
	struct od_socket *other = object->socket->other;

	note_cork(object->socket);
	od_consume_chunks(&object->socket->received, size);
	if (!other || !other->object || !other->as.tcp.cramped || !has_room(other))
		return;
	other->as.tcp.cramped = false;
	od_wake_socket(other, OD_ROOM);
}

static long ending(struct od_object *object, __u64 got)
{
	struct od_socket *socket = object->socket;

	if (got || socket->as.tcp.finished)
		return 0;
	if (socket->error || socket->shutdown & OD_RECEIVES_NO_MORE)
		return od_take_socket_error(socket);
	return is_open(socket) ? -EAGAIN : -ENOTCONN;
}

void od_disconnect_tcp(struct od_object *object)
{
	struct od_socket *socket = object->socket;

	if (is_open(socket) && socket->other && !socket->as.tcp.unanswered)
		od_reset_tcp(socket->other);
	socket->error = is_open(socket) ? ECONNRESET : 0;
	od_drop_chunks(&socket->received);
	od_set_other(socket, NULL);
	memset(&socket->as.tcp, 0, sizeof(socket->as.tcp));
	socket->connected = object->inside = false;
	socket->shutdown = 0;
	socket->remote = NULL;
	od_give_up_port(socket);
}

long od_finish_connecting(struct od_socket *socket)
{
	long error;

	if (socket->as.tcp.abandoned)
		return -EINVAL;
	if (!socket->as.tcp.connecting || socket->as.tcp.unanswered)
		return socket->as.tcp.connecting ? -EALREADY : -EISCONN;
	socket->as.tcp.connecting = false;
	if (is_open(socket))
		return 0;
	error = od_take_socket_error(socket) ?: -ECONNABORTED;
	od_disconnect_tcp(socket->object);
	return error;
}

static long shut_down(struct od_object *object, int how)
{
	struct od_socket *socket = object->socket;
	bool was_open = is_open(socket);

	if (socket->as.tcp.unanswered) {
		od_disconnect_tcp(object);
	} else {
		socket->shutdown |= how;
		socket->as.tcp.abandoned |= socket->as.tcp.connecting && !was_open;
		socket->as.tcp.connecting = false;
		if (how & OD_SENDS_NO_MORE)
			send_end(socket);
	}
	od_wake_socket(socket, OD_ALL_EVENTS);
	return was_open ? 0 : -ENOTCONN;
}

/* Linux answers the bytes that nobody read with a reset. */
static void release(struct od_object *object)
{
	struct od_socket *socket = object->socket;

	if (socket->received.first || socket->unaccepted || od_resets_at_close(socket))
		od_reset_tcp(is_open(socket) && socket->other && socket->other->other == socket
				     ? socket->other
				     : NULL);
	else
		send_end(socket);
	od_drop_chunks(&socket->received);
}

static long unsent(const struct od_object *object)
{
	(void)object;
	return 0;
}

static void repeat(struct od_object *object, long error, bool writes)
{
	object->socket->as.tcp.cramped |= writes && error == -EAGAIN;
	od_repeat_socket_error(object, error, writes);
}

const struct od_kind od_tcp_kind = {
	.read = od_read_bytes,
	.write = write_tcp,
	.readiness = readiness,
	.release = release,
	.unread = od_count_held,
	.unsent = unsent,
	.shutdown = shut_down,
	.is_contained = od_is_always_contained,
	.depart = od_depart_socket,
	.repeat = repeat,
	.held = od_received_by,
	.consume = consume,
	.ending = ending,
};
