// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/socket_rules.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/ports.h"
#include "kernel/user/replay/world/objects/arguments.h"
#include "kernel/user/replay/world/objects/objects.h"

#define MSG_FASTOPEN 0x20000000
#define MAX_DATAGRAM 65507

static long check_address(const struct od_socket *socket, const __u16 *address, __u64 size)
{
	__u64 least = socket->domain == OD_AF_INET ? 16 : socket->domain == OD_AF_INET6 ? 24 : 2;

	if (size < least || size > OD_SOCKADDR_MAX)
		return -EINVAL;
	if (*address == socket->domain || !*address)
		return 0;
	return socket->domain == OD_AF_UNIX ? -EINVAL : -EAFNOSUPPORT;
}

static bool names_existing_file(struct od_task *task, struct od_bytes address)
{
	const struct od_node *node = od_socket_node(task, address, 0);

	return node && !node->missing;
}

static long refuse_bind(struct od_task *task, struct od_socket *socket)
{
	struct od_bytes address = od_destination(&task->call);
	long error = address.bytes ? check_address(socket, address.bytes, address.size) : -EFAULT;

	if (error)
		return error;
	/* For a socket with a name, asking for any is no error. */
	if (socket->bound && socket->domain == OD_AF_UNIX && address.size == 2)
		return 0;
	if (socket->bound)
		return names_existing_file(task, address) ? -EADDRINUSE : -EINVAL;
	if (!od_is_address_taken(task, socket, address))
		return 0;
	od_give_up_port(socket);
	return -EADDRINUSE;
}

static long refuse_connect(const struct od_task *task, const struct od_object *object)
{
	const struct od_socket *socket = object->socket;
	const struct od_call *call = &task->call;
	const __u16 *address = od_input(call, 1);

	if (!address || (call->inputs[1].size >= 2 && !*address))
		return address ? 0 : -EFAULT;
	if (socket->listening && socket->domain != OD_AF_UNIX)
		return -EISCONN;
	/* A recorded one may ask how the first went, or try again. */
	if (socket->connected && !object->operations && !task->step)
		return -EISCONN;
	if (socket->domain == OD_AF_INET6 && *address == OD_AF_INET && !od_has_connections(socket))
		return 0;
	return check_address(socket, address, call->inputs[1].size);
}

static long refuse_listen(struct od_task *task, const struct od_socket *socket)
{
	if (!od_has_connections(socket))
		return -EOPNOTSUPP;
	if (socket->connected || (socket->domain == OD_AF_UNIX && !socket->bound))
		return -EINVAL;
	return !socket->listening && socket->local &&
			       od_is_address_taken(task, socket, od_address_of(socket->local))
		       ? -EADDRINUSE
		       : 0;
}

static long refuse_stream_write(const struct od_task *task, struct od_object *object)
{
	struct od_socket *socket = object->socket;

	/* That connects it. */
	if (od_io_flags(&task->call) & MSG_FASTOPEN && !socket->connected &&
	    socket->domain != OD_AF_UNIX) {
		socket->connected = true;
		object->operations = NULL;
	}
	if (socket->domain == OD_AF_UNIX && socket->type == OD_SOCK_STREAM &&
	    od_destination(&task->call).bytes)
		return socket->connected ? -EISCONN : -EOPNOTSUPP;
	if (socket->connected)
		return 0;
	return socket->domain == OD_AF_UNIX ? -ENOTCONN : socket->listening ? -EPIPE : 0;
}

static long refuse_write(const struct od_task *task, struct od_object *object)
{
	const struct od_socket *socket = object->socket;
	const struct od_call *call = &task->call;
	struct od_bytes to = od_destination(call);

	if (od_writes_nothing(call))
		return 0;
	if (object->shut && (socket->muted || !task->step))
		return -EPIPE;
	if (od_has_connections(socket))
		return refuse_stream_write(task, object);
	if (socket->domain == OD_AF_INET && call->flow && call->data.size > MAX_DATAGRAM &&
	    (!task->step || task->replaced))
		return -EMSGSIZE;
	if (to.bytes)
		return socket->domain == OD_AF_INET6 ? 0 : check_address(socket, to.bytes, to.size);
	return 0;
}

static long refuse_read(const struct od_task *task, const struct od_socket *socket)
{
	const struct od_call *call = &task->call;

	if (od_io_flags(call) & OD_MSG_ERRQUEUE && socket->domain != OD_AF_UNIX)
		return task->step && od_result_of(task->step) >= 0 ? 0 : -EAGAIN;
	if (!od_has_connections(socket) || socket->connected ||
	    (od_is_plain_io(call) && !call->data.size))
		return 0;
	if (socket->domain != OD_AF_UNIX)
		return socket->listening ? -ENOTCONN : 0;
	return socket->type == OD_SOCK_STREAM ? -EINVAL : -ENOTCONN;
}

/* Only a stream has urgent data, and there is none to read unless the recorded program read it. */
static long refuse_urgent(const struct od_task *task, const struct od_object *object)
{
	const struct od_socket *socket = object->socket;
	bool reads = task->call.row->family == OD_READ;
	struct od_call recorded;

	if (task->step)
		od_call_of(task->step, &recorded);
	if (task->step && od_io_flags(&recorded) & OD_MSG_OOB)
		return 0;
	if (socket->type != OD_SOCK_STREAM)
		return reads && socket->domain != OD_AF_UNIX ? 0 : -EOPNOTSUPP;
	if (!reads && od_is_inside(object))
		od_guess("urgent data arrived among the other bytes");
	return reads ? -EINVAL : 0;
}

long od_socket_refusal(struct od_task *task, struct od_object *object)
{
	const struct od_socket *socket = object->socket;
	const struct od_call *call = &task->call;
	long error;

	if (!socket || !socket->modelled)
		return 0;
	error = od_io_flags(call) & OD_MSG_OOB && socket->connected ? refuse_urgent(task, object)
								    : 0;
	if (error)
		return error;
	switch (call->row->family) {
	case OD_BIND:
		return refuse_bind(task, object->socket);
	case OD_CONNECT:
		return refuse_connect(task, object);
	case OD_ACCEPT:
		return !od_has_connections(socket) ? -EOPNOTSUPP : socket->listening ? 0 : -EINVAL;
	case OD_READ:
		return refuse_read(task, socket);
	case OD_WRITE:
	case OD_TRANSFER:
		return refuse_write(task, object);
	}
	return call->number == __NR_listen ? refuse_listen(task, socket) : 0;
}
