// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/unix_datagrams.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/datagrams.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/ports.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/reads.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/io/unix_sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

/* The default of net.unix.max_dgram_qlen. A queue is full once it has more. */
#define MAX_QUEUED 10
#define MAX_HEAD (4 * OD_PAGE - 320)
#define MAX_PAGED (17 * OD_PAGE)

/* Two that are connected to each other are limited only by their buffers. */
static bool is_full_for(const struct od_socket *receiver, const struct od_socket *socket)
{
	return receiver && receiver != socket && receiver->other != socket &&
	       receiver->received.count > MAX_QUEUED;
}

static __u32 readiness(struct od_object *object)
{
	struct od_socket *socket = object->socket;
	bool has_room = od_has_unix_room(socket, socket->as.local.charge) &&
			!is_full_for(socket->other, socket);

	return od_unix_readiness(socket) | (has_room ? OD_ROOM : 0) |
	       (od_has_recorded_input(object) ? OD_READABLE : 0);
}

static void drop_first(struct od_socket *socket)
{
	struct od_socket *sender = socket->received.first->sender;

	sender->as.local.charge -= socket->received.first->charge;
	od_drop_first_chunk(&socket->received);
	if (sender->object && od_has_unix_room(sender, sender->as.local.charge))
		od_wake_socket(sender, OD_ROOM);
	od_put_socket(sender);
	od_stir();
}

static void consume(struct od_object *object, __u64 size)
{
	(void)size;
	drop_first(object->socket);
}

static void purge(struct od_socket *socket)
{
	while (socket->received.first)
		drop_first(socket);
}

long od_connect_unix_datagrams(struct od_socket *socket, struct od_socket *other)
{
	struct od_socket *old = socket->other;

	if (other && other->other && other->other != socket)
		return -EPERM;
	if (old && old != other && socket->received.first) {
		purge(socket);
		if (old->object && old->other == socket) {
			old->error = ECONNRESET;
			od_wake_socket(old, POLLERR);
		}
	}
	od_set_other(socket, other);
	socket->connected = other;
	socket->remote = other ? other->local : NULL;
	return 0;
}

/* Sets *@receiver to NULL for one outside the replay. */
static long find_receiver(struct od_task *task, struct od_socket *socket,
			  struct od_socket **receiver)
{
	struct od_bytes to = task && !od_has_connections(socket) ? od_destination(&task->call)
								 : (struct od_bytes){ 0 };
	enum od_vacancy vacancy;
	long error;

	*receiver = to.bytes ? od_find_taker(task, socket, to) : socket->other;
	if (*receiver || !to.bytes)
		return *receiver && (*receiver)->type != socket->type ? -EPROTOTYPE : 0;
	vacancy = od_vacancy_of(task, socket, to, &error);
	if (vacancy == OD_VACATED)
		od_depart(socket->object);
	return vacancy && !od_follows(task, socket->object) ? error : 0;
}

static long check_receiver(struct od_socket *socket, struct od_socket *receiver)
{
	if (receiver->other && receiver->other != socket)
		return -EPERM;
	if (!receiver->object && !od_has_connections(socket)) {
		od_connect_unix_datagrams(socket, NULL);
		return -ECONNREFUSED;
	}
	return !receiver->object || receiver->shutdown & OD_RECEIVES_NO_MORE ? -EPIPE : 0;
}

static void deliver(struct od_task *task, struct od_socket *socket, struct od_socket *receiver,
		    const struct od_write *data)
{
	__u64 paged = od_page_up(od_min(data->size - od_min(data->size, MAX_HEAD), MAX_PAGED));
	struct od_chunk *chunk = od_append_chunk(&receiver->received, task, data->bytes, data->size,
						 od_buffer_charge(data->size - paged, paged));

	chunk->sender = od_hold_socket(socket);
	socket->as.local.charge += chunk->charge;
	od_label_chunk(task, chunk, socket, receiver, true);
	od_wake_socket(receiver, OD_ARRIVAL);
}

static bool can_write(struct od_task *task)
{
	struct od_socket *socket = task->wait.object->socket;
	const struct od_socket *receiver = (void *)task->wait.values[0];

	if (socket->error || socket->shutdown & OD_SENDS_NO_MORE)
		return true;
	return receiver ? !is_full_for(receiver, socket)
			: od_has_unix_room(socket, socket->as.local.charge);
}

/* Returns -EAGAIN with *@full set to the receiver, or to NULL if its own buffer is full. */
static long try_to_send(struct od_task *task, struct od_socket *socket, const struct od_write *data,
			struct od_socket **full)
{
	struct od_socket *receiver;
	long error = data->forced ? 0 : od_take_socket_error(socket);

	*full = NULL;
	if (error || socket->shutdown & OD_SENDS_NO_MORE)
		return error ?: -EPIPE;
	if (socket->as.local.charge + 1 >= od_buffer_size(socket, true) && !data->forced)
		return -EAGAIN;
	error = find_receiver(task, socket, &receiver);
	if (!error && receiver)
		error = check_receiver(socket, receiver);
	if (!error && is_full_for(receiver, socket) && !data->forced)
		error = (*full = receiver, -EAGAIN);
	if (error)
		return error;
	if (receiver && od_is_queued_at(task, receiver))
		deliver(task, socket, receiver, data);
	od_note_datagram(task, socket->object, data, !receiver);
	return data->size;
}

static long write_datagram(struct od_task *task, struct od_object *object,
			   const struct od_write *data)
{
	struct od_socket *socket = object->socket, *full;
	long result =
		od_has_connections(socket) && !data->forced ? od_take_socket_error(socket) : 0;

	if (result || (!socket->connected && !od_destination(&task->call).bytes))
		return result ?: -ENOTCONN;
	if (od_takes_credentials(object))
		od_autobind(socket);
	if (data->size > od_buffer_size(socket, true) - 32 && !data->forced)
		return -EMSGSIZE;
	while ((result = try_to_send(task, socket, data, &full)) == -EAGAIN) {
		result = od_await(task, object, can_write, full ? (__u64)od_hold_socket(full) : 0,
				  true);
		od_put_socket(full);
		if (result)
			break;
	}
	return result;
}

static void release(struct od_object *object)
{
	od_hang_up_unix(object->socket);
	purge(object->socket);
}

static long unsent(const struct od_object *object)
{
	return object->socket->as.local.charge;
}

/* Who has sent to it will find other room, and whom it sends to other datagrams. */
static void depart(struct od_object *object)
{
	od_depart_datagrams(object);
	for (const struct od_chunk *chunk = object->socket->received.first;
	     chunk && !od_is_inside(object); chunk = chunk->next)
		if (chunk->sender->object && !chunk->sender->object->diverged)
			od_depart(chunk->sender->object);
}

static void repeat(struct od_object *object, long error, bool writes)
{
	struct od_socket *socket = object->socket;

	if (writes && error == -ECONNREFUSED && socket->other && !socket->other->object &&
	    !od_destination(&od_world->running->call).bytes)
		od_connect_unix_datagrams(socket, NULL);
	od_repeat_socket_error(object, error, writes);
}

const struct od_kind od_unix_datagram_kind = {
	.read = od_read_datagram,
	.write = write_datagram,
	.readiness = readiness,
	.release = release,
	.has_input = od_has_datagram,
	.unread = od_first_datagram_size,
	.unsent = unsent,
	.shutdown = od_shut_down_unix,
	.is_contained = od_hears_only_inside,
	.depart = depart,
	.repeat = repeat,
	.held = od_received_by,
	.consume = consume,
};
