// SPDX-License-Identifier: MIT
/* The states of a socket, and which calls each allows. See sockets.h. */
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/socket_options.h"
#include "kernel/user/replay/world/objects/objects.h"

#define IPPROTO_IP 0
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define IPPROTO_MPTCP 262
#define IP_FREEBIND 15
#define SOCK_SEQPACKET 5
#define MSG_FASTOPEN 0x20000000
#define MAX_DATAGRAM 65507
/* The port at which binds are tried out. Nothing else in the sandbox has one. */
#define TRIAL_PORT 0x2020

struct od_caller {
	struct od_caller *next;
	struct od_object *connection;
};

struct bound {
	struct od_object *first;
};
OD_SHARED(struct bound, bound);

static bool is_internet(int domain)
{
	return domain == OD_AF_INET || domain == OD_AF_INET6;
}

static bool has_connections(const struct od_socket *socket)
{
	return socket->type == OD_SOCK_STREAM || socket->type == SOCK_SEQPACKET;
}

void od_socket_begin(struct od_object *object, int domain, int type, int protocol)
{
	struct od_socket *socket;

	if (!od_mutated())
		return;
	od_socket_end(object);
	socket = object->socket = od_new(struct od_socket);
	socket->domain = domain;
	socket->type = type &= OD_SOCK_TYPE_MASK;
	socket->protocol = protocol;
	socket->datagram = object->output;
	socket->debt.unpaid = object->output;
	socket->modelled =
		domain == OD_AF_UNIX ||
		(is_internet(domain) && (type == OD_SOCK_STREAM || type == OD_SOCK_DGRAM) &&
		 (!protocol || protocol == IPPROTO_MPTCP ||
		  protocol == (type == OD_SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP)));
}

struct od_socket *od_socket_of(struct od_object *object)
{
	const struct od_item *address;

	if (!object || object->socket || !S_ISSOCK(object->descriptor.mode) || !od_mutated())
		return object ? object->socket : NULL;
	address = object->local ?: object->remote;
	od_socket_begin(object,
			address && address->size ? *(const __u8 *)od_item_data(address)
						 : OD_AF_INET,
			object->flags & OD_OBJECT_DATAGRAM ? OD_SOCK_DGRAM : OD_SOCK_STREAM, 0);
	object->socket->modelled = false;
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
	}
	if (connection->socket)
		connection->socket->connected = connection->socket->bound = true;
}

static void unlist(struct od_object *object)
{
	struct od_object **link = &bound->first;

	while (*link && *link != object)
		link = &(*link)->socket->next_bound;
	if (*link)
		*link = object->socket->next_bound;
}

void od_socket_bound(struct od_object *object)
{
	unlist(object);
	object->socket->bound = true;
	object->socket->next_bound = bound->first;
	bound->first = object;
}

void od_socket_end(struct od_object *object)
{
	struct od_socket *socket = object->socket;

	if (!socket)
		return;
	if (socket->bound && !(object->flags & OD_OBJECT_ACCEPTED))
		unlist(object);
	while (socket->callers)
		od_object_put(od_take_caller(object));
	od_forget_debt(object);
	od_drop_options(socket);
	od_free(socket, sizeof(*socket));
	object->socket = NULL;
}

void od_socket_move(struct od_object *old, struct od_object *new)
{
	struct od_socket *socket = od_socket_of(old);

	od_socket_end(new);
	if (!socket)
		return;
	unlist(old);
	od_forget_debt(old);
	old->socket = NULL;
	new->socket = socket;
	new->local = old->local;
	socket->datagram = new->output;
	socket->debt = (struct od_debt){ .unpaid = new->output };
	if (socket->bound && new->local)
		od_socket_bound(new);
}

bool od_is_unreachable(const struct od_object *object)
{
	const struct od_socket *socket = object->socket;

	if (!socket || !socket->modelled || od_world->live)
		return false;
	if (has_connections(socket) && !socket->listening && !socket->connected)
		return true;
	return object->flags & OD_OBJECT_WELL_KNOWN && !object->addressed;
}

void od_add_caller(struct od_object *listener, struct od_object *connection)
{
	struct od_caller **last = &listener->socket->callers;

	while (*last)
		last = &(*last)->next;
	*last = od_new(struct od_caller);
	(*last)->connection = connection;
	connection->users++;
	connection->opened = true;
	od_touch(listener, true);
}

struct od_object *od_take_caller(struct od_object *listener)
{
	struct od_caller *caller = listener->socket ? listener->socket->callers : NULL;
	struct od_object *connection = caller ? caller->connection : NULL;

	if (caller)
		listener->socket->callers = caller->next;
	od_free(caller, sizeof(*caller));
	return connection;
}

static __u16 port_of(const void *address, __u64 size)
{
	return size >= 4 && is_internet(*(const __u8 *)address) ? ((const __u16 *)address)[1] : 0;
}

static bool is_loopback(const __u8 *address)
{
	static const __u8 six[16] = { [15] = 1 };

	return *address == OD_AF_INET ? address[4] == 127 : !memcmp(address + 8, six, sizeof(six));
}

static bool takes(const struct od_object *listener, const __u8 *address, __u64 size)
{
	const __u8 *own = od_item_data(listener->local);

	if (od_address_identity(own, listener->local->size) == od_address_identity(address, size))
		return true;
	return port_of(address, size) &&
	       port_of(address, size) == port_of(own, listener->local->size) &&
	       od_is_wildcard(listener->local) && is_loopback(address) &&
	       (*own == *address || (*own == OD_AF_INET6 && !od_is_ipv6_only(listener->socket)));
}

struct od_object *od_find_listener(const struct od_socket *caller, const void *address, __u64 size)
{
	for (struct od_object *object = bound->first; object; object = object->socket->next_bound)
		if (object->socket->listening && object->socket->type == caller->type &&
		    object->local && takes(object, address, size))
			return object;
	return NULL;
}

/* Returns the twin, bound to that address at the trial port, or a negative errno. */
static int bind_twin(const struct od_socket *socket, const void *address, __u64 size)
{
	static const int on = 1;
	__u16 *copy = memcpy(od_room(size), address, size);
	int fd = od_open_twin(socket), error;

	copy[1] = TRIAL_PORT;
	od_sys(setsockopt, fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on));
	error = od_sys(bind, fd, copy, size);
	if (!error && socket->listening)
		od_sys(listen, fd, 1);
	if (error)
		od_sys(close, fd);
	return error ?: fd;
}

/* The rules for sharing a port are many, so the kernel is asked. */
static bool collides(const struct od_socket *socket, const void *address, __u64 size,
		     const struct od_object *other, bool listens)
{
	int theirs = bind_twin(other->socket, od_item_data(other->local), other->local->size);
	int ours = theirs < 0 ? theirs : bind_twin(socket, address, size);
	int error = ours >= 0 && listens ? od_sys(listen, ours, 1) : ours;

	od_sys(close, theirs);
	od_sys(close, ours);
	return theirs >= 0 && error == -EADDRINUSE;
}

static bool is_taken(const struct od_task *task, const struct od_object *object,
		     const void *address, __u64 size)
{
	const struct od_socket *socket = object->socket;
	__u16 port = port_of(address, size);

	for (struct od_object *other = bound->first; other; other = other->socket->next_bound) {
		if (other == object || !other->local || other->socket->type != socket->type ||
		    (task->step && !socket->altered && !other->socket->altered))
			continue;
		if (port ? port == port_of(od_item_data(other->local), other->local->size) &&
				    collides(socket, address, size, other,
					     task->call.number == __NR_listen)
			 : socket->domain == OD_AF_UNIX && size > 2 &&
				    !((const char *)address)[2] && takes(other, address, size))
			return true;
	}
	return false;
}

static long check_address(const struct od_socket *socket, const __u16 *address, __u64 size)
{
	__u64 least = socket->domain == OD_AF_INET ? 16 : socket->domain == OD_AF_INET6 ? 24 : 2;

	if (size < least || size > OD_SOCKADDR_MAX)
		return -EINVAL;
	if (*address == socket->domain || !*address)
		return 0;
	return socket->domain == OD_AF_UNIX ? -EINVAL : -EAFNOSUPPORT;
}

static long refuse_bind(struct od_task *task, struct od_object *object)
{
	const struct od_call *call = &task->call;
	const void *address = od_input(call, 1);
	long error =
		address ? check_address(object->socket, address, call->inputs[1].size) : -EFAULT;

	if (error || object->socket->bound)
		return error ?: -EINVAL;
	return is_taken(task, object, address, call->inputs[1].size) ? -EADDRINUSE : 0;
}

static long refuse_connect(const struct od_task *task, const struct od_socket *socket)
{
	const struct od_call *call = &task->call;
	const __u16 *address = od_input(call, 1);

	if (!address || (call->inputs[1].size >= 2 && !*address))
		return address ? 0 : -EFAULT;
	if (socket->listening)
		return socket->domain == OD_AF_UNIX ? -EINVAL : -EISCONN;
	/* A recorded one may ask how the first went, or try again. */
	if (socket->connected && has_connections(socket) && !task->step)
		return -EISCONN;
	if (socket->domain == OD_AF_INET6 && *address == OD_AF_INET && !has_connections(socket))
		return 0;
	return check_address(socket, address, call->inputs[1].size);
}

static long refuse_listen(struct od_task *task, struct od_object *object)
{
	const struct od_socket *socket = object->socket;

	if (!has_connections(socket))
		return -EOPNOTSUPP;
	if (socket->connected || (socket->domain == OD_AF_UNIX && !socket->bound))
		return -EINVAL;
	return !socket->listening && object->local &&
			       is_taken(task, object, od_item_data(object->local),
					object->local->size)
		       ? -EADDRINUSE
		       : 0;
}

static long refuse_write(const struct od_task *task, struct od_object *object)
{
	const struct od_socket *socket = object->socket;
	const struct od_call *call = &task->call;
	struct od_bytes to = od_destination(call);

	if (object->shut && (socket->muted || !task->step))
		return -EPIPE;
	if (has_connections(socket))
		return socket->connected || od_io_flags(call) & MSG_FASTOPEN ? 0
		       : socket->domain == OD_AF_UNIX			     ? -ENOTCONN
									     : -EPIPE;
	if (socket->domain == OD_AF_INET && call->flow && call->data.size > MAX_DATAGRAM &&
	    (!task->step || task->replaced))
		return -EMSGSIZE;
	if (to.bytes)
		return socket->domain == OD_AF_INET6 ? 0 : check_address(socket, to.bytes, to.size);
	return socket->connected ? 0 : socket->domain == OD_AF_UNIX ? -ENOTCONN : -EDESTADDRREQ;
}

/* Only a stream has urgent data, and there is none to read unless the recorded program read it. */
static long refuse_urgent(const struct od_task *task, const struct od_socket *socket)
{
	bool reads = task->call.row->family == OD_READ;
	struct od_call recorded;

	if (task->step)
		od_call_of(task->step, &recorded);
	if (task->step && od_io_flags(&recorded) & OD_MSG_OOB)
		return 0;
	if (socket->type == OD_SOCK_STREAM)
		return reads ? -EINVAL : 0;
	return reads && socket->domain != OD_AF_UNIX ? 0 : -EOPNOTSUPP;
}

long od_socket_refusal(struct od_task *task, struct od_object *object)
{
	struct od_socket *socket = object->socket;
	const struct od_call *call = &task->call;
	long error;

	if (!socket || !socket->modelled)
		return 0;
	error = od_io_flags(call) & OD_MSG_OOB && socket->connected ? refuse_urgent(task, socket)
								    : 0;
	if (error)
		return error;
	switch (call->row->family) {
	case OD_BIND:
		return refuse_bind(task, object);
	case OD_CONNECT:
		return refuse_connect(task, socket);
	case OD_ACCEPT:
		return !has_connections(socket) ? -EOPNOTSUPP : socket->listening ? 0 : -EINVAL;
	case OD_SHUTDOWN:
		return socket->connected || socket->listening || socket->domain == OD_AF_UNIX
			       ? 0
			       : -ENOTCONN;
	case OD_READ:
		return !has_connections(socket) || socket->connected ? 0
		       : socket->domain == OD_AF_UNIX		     ? -EINVAL
								     : -ENOTCONN;
	case OD_WRITE:
	case OD_TRANSFER:
		/* That connects it. */
		socket->connected |= !!(od_io_flags(call) & MSG_FASTOPEN);
		return refuse_write(task, object);
	}
	return call->number == __NR_listen ? refuse_listen(task, object) : 0;
}
