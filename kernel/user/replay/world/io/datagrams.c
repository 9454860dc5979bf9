// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/datagrams.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/messages.h"
#include "kernel/user/replay/world/io/outputs.h"
#include "kernel/user/replay/world/io/reads.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/arguments.h"
#include "kernel/user/replay/world/objects/objects.h"

bool od_hears_only_inside(const struct od_object *object)
{
	if (od_is_inside(object) || od_has_connections(object->socket))
		return true;
	return !od_is_planned(object) || !od_recorded_object(object->number)->hears_outside;
}

void od_depart_datagrams(struct od_object *object)
{
	if (od_hears_only_inside(object))
		object->input = 0;
	od_depart_socket(object);
}

bool od_is_queued_at(const struct od_task *task, struct od_socket *receiver)
{
	if (task && (!task->step || task->replaced))
		od_depart(receiver->object);
	return !task || !task->step || od_hears_only_inside(receiver->object);
}

void od_note_datagram(struct od_task *task, struct od_object *object, const struct od_write *data,
		      bool leaves)
{
	if (task && !od_is_inside(object) &&
	    (leaves || (od_is_planned(object) && od_recorded_object(object->number)->first_output)))
		od_emit(task, object, data->bytes, data->size);
}

bool od_has_datagram(const struct od_object *object)
{
	return object->diverged && !od_is_inside(object) &&
	       (object->socket->received.first || object->socket->error);
}

long od_first_datagram_size(const struct od_object *object)
{
	const struct od_chunks *received = &object->socket->received;

	if (od_has_connections(object->socket))
		return received->size;
	return received->first ? received->first->size : od_unread_recorded(object);
}

/* UDP loses what finds no room, so those before the one that was read were lost. */
static void read_as_recorded(struct od_task *task, struct od_object *object)
{
	const struct od_kind *kind = object->operations;
	int passed;

	od_read_stream(task, object);
	if (task->call.result < 0)
		return kind->repeat(object, task->call.result, false);
	if (!task->step || object->diverged || od_io_flags(&task->call) & OD_MSG_PEEK ||
	    (!task->call.data.size && od_is_plain_io(&task->call)))
		return;
	passed = od_find_datagram(object, task->step);
	for (int i = object->socket->domain == OD_AF_UNIX ? od_min(passed, 0) : passed; i >= 0; i--)
		kind->consume(object, 0);
}

/* Only a read that would wait learns that a socket without connections has been shut down. */
static long await(struct od_task *task, struct od_object *object)
{
	struct od_socket *socket = object->socket;

	if (socket->received.first || socket->error)
		return 0;
	if (socket->shutdown & OD_RECEIVES_NO_MORE)
		return od_has_connections(socket) || !od_is_nonblocking(task, object) ? 0 : -EAGAIN;
	return od_is_inside(object) ? od_await_bytes(task, object, 0)
				    : od_await_input(task, object);
}

void od_read_datagram(struct od_task *task, struct od_object *object)
{
	struct od_socket *socket = object->socket;
	struct od_call *call = &task->call;

	if (!od_is_inside(object) && !od_world_decides(object) && !od_has_datagram(object))
		return read_as_recorded(task, object);
	call->result = 0;
	if (!call->data.size && od_is_plain_io(call))
		return;
	call->result = await(task, object);
	if (!call->result && !od_follows(task, object))
		call->result = od_take_socket_error(socket);
	if (call->result)
		return;
	if (socket->received.first)
		od_take_datagram(task, object);
	else
		od_receive_recorded(task, NULL);
}
