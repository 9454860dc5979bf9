// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/udp.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/datagrams.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/ports.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/io/unix_sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

/* The room that Linux leaves for the headers of UDP, IP and the link. */
#define HEADERS 64

static __u32 readiness(struct od_object *object)
{
	const struct od_socket *socket = object->socket;
	__u32 events = OD_ROOM | (socket->error ? POLLERR : 0);

	od_note_listening(object);
	if (socket->received.first || od_has_recorded_input(object))
		events |= OD_READABLE;
	if (socket->shutdown & OD_RECEIVES_NO_MORE)
		events |= OD_READABLE | POLLRDHUP;
	return events | (socket->shutdown == OD_SHUT_DOWN ? POLLHUP : 0);
}

static void deliver(struct od_task *task, struct od_socket *socket, struct od_socket *receiver,
		    struct od_bytes to, const struct od_write *data)
{
	__u32 charge = od_buffer_charge(data->size + HEADERS, 0);

	/* Until it diverges, its recorded reads say which were lost. */
	if (!od_is_queued_at(task, receiver) ||
	    (task && receiver->object->diverged && receiver->received.first &&
	     receiver->received.charge + charge > od_buffer_size(receiver, false)))
		return;
	od_append_chunk(&receiver->received, task, data->bytes, data->size, charge)->from =
		od_source_address(socket->local, to, receiver->domain);
	od_wake_socket(receiver, OD_ARRIVAL);
}

/* Only a connected socket hears that nobody has the port. */
static bool is_refused(struct od_task *task, struct od_socket *socket, struct od_bytes to)
{
	long error;
	enum od_vacancy vacancy = od_vacancy_of(task, socket, to, &error);

	if (vacancy == OD_VACATED)
		od_depart(socket->object);
	if (vacancy && socket->connected &&
	    od_port_in(od_address_of(socket->remote)) == od_port_in(to)) {
		socket->error = -error;
		od_wake_socket(socket, POLLERR);
	}
	return vacancy;
}

static void send(struct od_task *task, struct od_socket *socket, struct od_bytes to,
		 const struct od_write *data, const struct od_write *last_part)
{
	struct od_socket *receiver = socket->other ?: od_find_taker(task, socket, to);

	if (receiver && receiver->object)
		deliver(task, socket, receiver, to, data);
	od_note_datagram(task, socket->object, last_part,
			 !receiver && !is_refused(task, socket, to));
}

/* The first part says where the whole goes. */
static void send_corked(struct od_task *task, struct od_socket *socket,
			const struct od_write *last_part)
{
	struct od_chunks *corked = &socket->as.udp.corked;
	char *bytes = od_room(corked->size);

	od_copy_chunks(corked, bytes, corked->size, false);
	send(task, socket, od_address_of(corked->first->from),
	     &(struct od_write){ .bytes = bytes, .size = corked->size }, last_part);
	od_drop_chunks(corked);
}

static long write_udp(struct od_task *task, struct od_object *object, const struct od_write *data)
{
	struct od_socket *socket = object->socket;
	struct od_chunks *corked = &socket->as.udp.corked;
	struct od_bytes to = task ? od_destination(&task->call) : (struct od_bytes){ 0 };
	bool more = task && od_io_flags(&task->call) & OD_MSG_MORE;
	long error;

	/* The recording does not hold the port that a recorded socket got here. */
	if (!task || !task->step)
		od_autobind(socket);
	if (!to.bytes && !socket->connected && !corked->first)
		return -EDESTADDRREQ;
	error = data->forced || corked->first ? 0 : od_take_socket_error(socket);
	if (error || (socket->shutdown & OD_SENDS_NO_MORE && !corked->first))
		return error ?: -EPIPE;
	to = to.bytes ? to : od_address_of(socket->remote);
	if (!more && !corked->first) {
		send(task, socket, to, data, data);
		return data->size;
	}
	od_append_chunk(corked, task, data->bytes, data->size, 0)->from = od_keep_address(to);
	if (more)
		od_note_datagram(task, object, data,
				 !od_is_loopback(od_address_of(corked->first->from)));
	else
		send_corked(task, socket, data);
	return data->size;
}

static void consume(struct od_object *object, __u64 size)
{
	(void)size;
	od_drop_first_chunk(&object->socket->received);
}

static long shut_down(struct od_object *object, int how)
{
	object->socket->shutdown |= how;
	od_wake_socket(object->socket, OD_ALL_EVENTS);
	return object->socket->connected ? 0 : -ENOTCONN;
}

void od_disconnect_udp(struct od_socket *socket)
{
	socket->connected = false;
	socket->remote = NULL;
	od_set_other(socket, NULL);
	od_give_up_port(socket);
	if (!socket->bound)
		socket->local = socket->chosen;
}

static void release(struct od_object *object)
{
	od_drop_chunks(&object->socket->received);
	od_drop_chunks(&object->socket->as.udp.corked);
}

const struct od_kind od_udp_kind = {
	.read = od_read_datagram,
	.write = write_udp,
	.readiness = readiness,
	.release = release,
	.has_input = od_has_datagram,
	.unread = od_first_datagram_size,
	.shutdown = shut_down,
	.is_contained = od_hears_only_inside,
	.depart = od_depart_datagrams,
	.repeat = od_repeat_socket_error,
	.held = od_received_by,
	.consume = consume,
};
