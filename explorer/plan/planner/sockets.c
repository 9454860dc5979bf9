// SPDX-License-Identifier: MIT
/* A connect is timed at its start, so in replay order it comes before the accept that it causes. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "explorer/plan/planner/state.h"
#include "logfmt/checksum.h"

/* The recorded sockets that have connected to a unix address, and are not yet accepted. */
struct backlog {
	struct object *first, *last;
	char name[ADDRESS_TEXT_SIZE];
};

static bool is_internet(const struct address *address)
{
	return address->family == AF_INET || address->family == AF_INET6;
}

static __u64 client_key(const struct address *address)
{
	return XXH3_64bits(address->text, strlen(address->text));
}

/* Each type of socket has abstract names of its own. */
static __u32 type_of(const struct od_planner *planner)
{
	return planner->call.object->record.plan.flags & OD_OBJECT_DATAGRAM;
}

/* For the current call's socket. */
static struct backlog *backlog_at(const struct od_planner *planner, __u32 identity)
{
	return pointer_in(od_map_get(&planner->backlogs, identity, type_of(planner)));
}

/* The caller gets its reference. */
static struct object *backlog_take(struct backlog *backlog)
{
	struct object *client = backlog->first;

	if (client)
		backlog->first = client->next_in_backlog;
	return client;
}

static void backlog_open(struct od_planner *planner, const struct address *address)
{
	struct backlog *backlog = backlog_at(planner, address->identity);

	if (backlog) {
		/* Those that an earlier listener left behind were refused when it closed. */
		while (backlog->first)
			object_release(planner, backlog_take(backlog));
		return;
	}
	backlog = allocate(planner, sizeof(*backlog));
	if (!backlog)
		return;
	strcpy(backlog->name, address->text);
	if (!succeeded(planner, od_map_put(&planner->backlogs, address->identity, type_of(planner),
					   (uintptr_t)backlog)))
		free(backlog);
}

static void backlog_join(struct backlog *backlog, struct object *client)
{
	if (!backlog || client->backlogged)
		return;
	client->backlogged = true;
	*(backlog->first ? &backlog->last->next_in_backlog : &backlog->first) = client;
	backlog->last = object_hold(client);
}

/* 0 for an address that a replay would not take for one of its own machine's. */
static __u32 receiver_key(const struct address *address)
{
	static const char *const local[] = { "127.", "0.0.0.0:", "[::1]", "[::]" };

	for (size_t i = 0; is_internet(address) && i < sizeof(local) / sizeof(*local); i++)
		if (!strncmp(address->text, local[i], strlen(local[i])))
			return address->port;
	return address->family == AF_UNIX && address->text[0] ? address->identity : 0;
}

static void receive_at(struct od_planner *planner, struct object *socket,
		       const struct address *local)
{
	__u32 key = receiver_key(local);
	struct object *replaced = pointer_in(od_map_get(&planner->receivers, key, 0));

	socket->port = local->port;
	if (key && succeeded(planner, od_map_put(&planner->receivers, key, 0, (uintptr_t)socket))) {
		object_hold(socket);
		object_release(planner, replaced);
	}
}

void follow_datagram(struct od_planner *planner, bool sends)
{
	const struct od_item *named = od_find_item(planner->call.event, OD_ITEM_PEER, 0);
	struct object *socket = planner->call.object, *receiver;
	__s64 result = planner->call.event->result;
	struct address to;

	if (!sends) {
		socket->record.plan.hears_outside |=
			result < 0 ? socket->calls_outside : !socket->datagrams;
		socket->datagrams -= result >= 0 && socket->datagrams;
		return;
	}
	address_parse(&to, named);
	receiver = pointer_in(od_map_get(&planner->receivers,
					 to.family ? receiver_key(&to) : socket->sends_to, 0));
	socket->calls_outside |= !receiver;
	/* A reply to a port that the log does not hold could not find its way. */
	if (receiver && (socket->port || !receiver->port))
		receiver->datagrams++;
}

void follow_bind(struct od_planner *planner)
{
	const struct call *call = &planner->call;
	struct object *socket = call->object;
	struct address asked, local;

	if (!socket || call->event->result)
		return;
	address_parse(&asked, od_find_item(call->event, OD_ITEM_INPUT, 1));
	address_parse(&local, od_find_item(call->event, OD_ITEM_LOCAL, 0));
	if (!local.family)
		local = asked;
	socket->record.plan.flags |= OD_OBJECT_BOUND;
	if (asked.port || (asked.family == AF_UNIX && asked.text[0]))
		socket->record.plan.flags |= OD_OBJECT_WELL_KNOWN;
	/* Linux has chosen its name. */
	if (asked.family == AF_UNIX && !asked.text[0])
		asked = local;
	socket->record.plan.address = asked.identity;
	socket->port = local.port;

	if (socket->connectionless) {
		receive_at(planner, socket, &local);
		name_uniquely(planner, socket, local.text);
		return;
	}
	/* A listener has no output, and leaves the plain name to its first connection. */
	name_as(planner, socket, local.text, strlen(local.text));
	if (asked.family == AF_UNIX)
		backlog_open(planner, &asked);
}

static void await_accept(struct od_planner *planner, struct object *client)
{
	struct object *replaced;
	struct address local;

	address_parse(&local, od_find_item(planner->call.event, OD_ITEM_LOCAL, 0));
	if (!is_internet(&local))
		return;
	replaced = pointer_in(od_map_get(&planner->clients, client_key(&local), 0));
	if (succeeded(planner,
		      od_map_put(&planner->clients, client_key(&local), 0, (uintptr_t)client))) {
		object_hold(client);
		object_release(planner, replaced);
	}
}

void follow_connect(struct od_planner *planner)
{
	const struct call *call = &planner->call;
	struct object *socket = call->object;
	__s64 result = call->event->result;
	struct od_plan_object *plan;
	struct address remote;

	if (!socket)
		return;
	plan = &socket->record.plan;
	address_parse(&remote, od_find_item(call->event, OD_ITEM_INPUT, 1));
	if (!remote.family)
		return;
	if (!(plan->flags & OD_OBJECT_CONNECTED) || plan->address != remote.identity)
		name_uniquely(planner, socket, remote.text);
	plan->flags = (plan->flags & ~OD_OBJECT_BOUND) | OD_OBJECT_CONNECTED;
	plan->address = remote.identity;
	socket->remote_port = remote.port;

	if (socket->connectionless && !result) {
		socket->sends_to = receiver_key(&remote);
		address_parse(&remote, od_find_item(call->event, OD_ITEM_LOCAL, 0));
		receive_at(planner, socket, &remote);
	}
	if (socket->connectionless || socket->peer)
		return;
	if (!socket->nonblocking)
		planner->call.step.flags |= OD_STEP_MAY_BLOCK;
	if (!result || result == -EINPROGRESS)
		plan->flags |= OD_OBJECT_ESTABLISHED;
	if (remote.family == AF_UNIX && !result)
		backlog_join(backlog_at(planner, remote.identity), socket);
	else if (!result || result == -EINPROGRESS || result == -EINTR || result == OD_RESTART)
		await_accept(planner, socket);
}

static int error_shown(const struct call *call)
{
	const struct od_item *value = od_find_item(call->event, OD_ITEM_OUTPUT, OD_SLOT_ADDRESS);

	if (call->event->number == __NR_getsockopt && call->args[1] == SOL_SOCKET &&
	    call->args[2] == SO_ERROR && value && value->size == sizeof(int))
		return *(const int *)od_item_data(value);
	return call->event->result < 0 ? -call->event->result : 0;
}

void follow_outcome(struct od_planner *planner)
{
	struct object *socket = planner->call.object;
	int error = error_shown(&planner->call);

	if (!socket->input_size && !socket->last_output &&
	    (error == ECONNREFUSED || error == ETIMEDOUT || error == EHOSTUNREACH ||
	     error == ENETUNREACH))
		socket->record.plan.flags &= ~OD_OBJECT_ESTABLISHED;
}

void follow_shutdown(struct od_planner *planner)
{
	const struct call *call = &planner->call;

	if (!call->object || call->object->shut || call->event->result || call->args[1] == SHUT_RD)
		return;
	call->object->shut = true;
	call->object->record.plan.ended = call->position;
}

/* The recorded socket that connected from @remote, or NULL. The caller gets its reference. */
static struct object *take_client(struct od_planner *planner, const struct object *listener,
				  const struct address *remote)
{
	struct object *client = pointer_in(od_map_get(&planner->clients, client_key(remote), 0));

	if (!client || (listener && listener->port && listener->port != client->remote_port))
		return NULL;
	od_map_take(&planner->clients, client_key(remote), 0);
	return client;
}

void follow_accept(struct od_planner *planner)
{
	const struct call *call = &planner->call;
	const struct object *listener = call->object;
	struct object *socket, *client = NULL;
	struct backlog *backlog = NULL;
	struct address remote;

	chain_input(planner);
	socket = call->event->result < 0 ? NULL : object_new(planner, OD_OBJECT_SOCKET);
	if (!socket)
		return;
	address_parse(&remote, od_find_item(call->event, OD_ITEM_PEER, 0));
	socket->record.plan.address = remote.identity;
	socket->record.plan.flags = OD_OBJECT_ACCEPTED;
	if (listener) {
		socket->record.plan.flags |= listener->record.plan.flags & OD_OBJECT_DATAGRAM;
		backlog = backlog_at(planner, listener->record.plan.address);
	}

	if (is_internet(&remote))
		client = take_client(planner, listener, &remote);
	else if (backlog)
		client = backlog_take(backlog);
	objects_join(socket, client);
	if (!remote.text[0])
		strcpy(remote.text, backlog ? backlog->name : "unnamed");
	name_uniquely(planner, socket, remote.text);
	socket->nonblocking = call->event->number == __NR_accept4 && call->args[3] & SOCK_NONBLOCK;
	install(planner, call->event->result, socket,
		call->event->number == __NR_accept4 && (call->args[3] & SOCK_CLOEXEC));
	object_release(planner, client);
}

void sockets_free(struct od_planner *planner)
{
	for (size_t i = 0; i < planner->backlogs.capacity; i++)
		free(pointer_in(planner->backlogs.slots[i].value));
	od_map_free(&planner->backlogs);
	od_map_free(&planner->clients);
	od_map_free(&planner->receivers);
}
