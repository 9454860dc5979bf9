// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/objects/objects.h"

#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define IPPROTO_MPTCP 262

const struct od_kind *od_socket_kind(const struct od_socket *socket)
{
	if (socket->domain == OD_AF_UNIX)
		return socket->type == OD_SOCK_STREAM ? od_kinds.unix_stream
						      : od_kinds.unix_datagram;
	return od_has_connections(socket) ? od_kinds.tcp : od_kinds.udp;
}

void od_socket_begin(struct od_object *object, int domain, int type, int protocol)
{
	struct od_socket *socket;

	od_socket_end(object);
	socket = object->socket = od_hold_socket(od_new(struct od_socket));
	socket->object = object;
	socket->domain = domain;
	socket->type = type &= OD_SOCK_TYPE_MASK;
	socket->protocol = protocol;
	socket->datagram = object->output;
	socket->debt.unpaid = object->output;
	socket->peer = (struct od_ucred){ 0, ~0u, ~0u };
	socket->modelled =
		domain == OD_AF_UNIX ||
		(od_is_internet(domain) && (type == OD_SOCK_STREAM || type == OD_SOCK_DGRAM) &&
		 (!protocol || protocol == IPPROTO_MPTCP ||
		  protocol == (type == OD_SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP)));
	object->operations = socket->modelled ? od_socket_kind(socket) : NULL;
	object->inside = false;
}

struct od_socket *od_socket_of(struct od_object *object)
{
	if (!object || object->socket || !S_ISSOCK(object->descriptor.mode) || !od_mutated())
		return object ? object->socket : NULL;
	od_socket_begin(object, OD_AF_INET,
			object->flags & OD_OBJECT_DATAGRAM ? OD_SOCK_DGRAM : OD_SOCK_STREAM, 0);
	object->socket->modelled = false;
	object->operations = NULL;
	return object->socket;
}

void od_socket_accepted(struct od_object *connection, struct od_object *listener)
{
	const struct od_socket *parent = od_socket_of(listener);

	if (!parent || !parent->modelled) {
		od_socket_of(connection);
	} else {
		od_socket_begin(connection, parent->domain, parent->type, parent->protocol);
		od_inherit_options(connection->socket, parent);
		connection->socket->has_inside_option = parent->has_inside_option;
	}
	connection->operations = NULL;
	connection->socket->connected = connection->socket->bound = true;
	connection->socket->local = parent ? parent->local : NULL;
}

struct od_socket *od_hold_socket(struct od_socket *socket)
{
	socket->references++;
	return socket;
}

void od_put_socket(struct od_socket *socket)
{
	if (socket && !--socket->references)
		od_free(socket, sizeof(*socket));
}

void od_set_other(struct od_socket *socket, struct od_socket *other)
{
	struct od_socket *old = socket->other;

	socket->other = other ? od_hold_socket(other) : NULL;
	od_put_socket(old);
}

void od_socket_end(struct od_object *object)
{
	struct od_socket *socket = object->socket;

	if (!socket)
		return;
	od_forget_debt(object);
	od_drop_options(socket);
	od_set_other(socket, NULL);
	socket->object = NULL;
	object->socket = NULL;
	od_put_socket(socket);
}

void od_socket_move(struct od_object *old, struct od_object *new)
{
	struct od_socket *socket = od_socket_of(old);

	od_socket_end(new);
	if (!socket)
		return;
	od_forget_debt(old);
	new->socket = socket;
	new->operations = old->operations;
	new->state = old->state;
	new->inside = old->inside;
	old->socket = NULL;
	old->operations = old->state = NULL;
	socket->object = new;
	socket->datagram = new->output;
	socket->debt = (struct od_debt){ .unpaid = new->output };
}

void od_join_sockets(struct od_object *one, struct od_object *other)
{
	struct od_object *ends[] = { one, other };

	for (int i = 0; i < 2; i++) {
		struct od_socket *socket = ends[i]->socket;

		od_set_other(socket, ends[!i]->socket);
		socket->connected = true;
		socket->remote = socket->other->local;
		od_enclose(ends[i], od_socket_kind(socket));
	}
	if (one->diverged || other->diverged)
		od_depart(one);
}

struct od_object *od_other_end(const struct od_socket *socket)
{
	return socket->other ? socket->other->object : NULL;
}

void od_wake_socket(const struct od_socket *socket, __u32 events)
{
	if (!socket || !socket->object)
		return;
	od_touch_for(socket->object, events, socket->object->diverged);
	if (socket->far && events & POLLIN)
		od_world->mode.arrive(socket->object);
}

long od_take_socket_error(struct od_socket *socket)
{
	long error = socket->error;

	socket->error = 0;
	return -error;
}

bool od_is_unreachable(const struct od_object *object)
{
	const struct od_socket *socket = object->socket;

	if (!socket || !socket->modelled || od_world->live)
		return false;
	if (od_has_connections(socket) && !socket->listening && !socket->connected)
		return true;
	return object->flags & OD_OBJECT_WELL_KNOWN && !object->addressed;
}

void od_meet_outside(struct od_task *task, struct od_socket *socket, const struct od_step *step)
{
	const struct od_ucred *peer = od_bytes_of(step, OD_ITEM_CREDENTIALS, 0);

	if (socket->has_inside_option)
		od_doubt("an added socket option, which a peer may notice");
	if (!peer)
		return;
	socket->peer = *peer;
	socket->knows_peer = true;
	od_draft_item(&task->draft, OD_ITEM_CREDENTIALS, 0, peer, sizeof(*peer));
}

struct od_ucred od_ucred_of(const struct od_task *task, bool effective)
{
	const struct od_process *process = task->process;

	return (struct od_ucred){ process->pid, process->uids[effective],
				  process->gids[effective] };
}

struct od_chunks *od_received_by(const struct od_object *object)
{
	return &object->socket->received;
}

void od_depart_socket(struct od_object *object)
{
	object->socket->altered = true;
	if (od_is_inside(object))
		od_mark_diverged(od_other_end(object->socket));
}

void od_repeat_socket_error(struct od_object *object, long error, bool writes)
{
	(void)writes;
	if (object->socket->error == -error)
		object->socket->error = 0;
}
