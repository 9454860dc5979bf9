// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/connections.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/listeners.h"
#include "kernel/user/replay/world/io/ports.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/tcp.h"
#include "kernel/user/replay/world/io/udp.h"
#include "kernel/user/replay/world/io/unix_datagrams.h"
#include "kernel/user/replay/world/objects/objects.h"

bool od_calls_inside(struct od_task *task, const struct od_socket *socket)
{
	struct od_bytes to = od_destination(&task->call);
	long error;

	return od_find_taker(task, socket, to) || od_vacancy_of(task, socket, to, &error);
}

void od_choose_source(struct od_socket *socket, struct od_bytes to)
{
	if (socket->domain == OD_AF_UNIX) {
		if (socket->local && !socket->bound)
			od_occupy_address(socket);
		else if (od_takes_credentials(socket->object))
			od_autobind(socket);
		return;
	}
	if (!socket->bound && !socket->local)
		socket->local = od_complete_address(socket, od_no_address(socket->domain));
	socket->local = od_source_address(socket->local, to, socket->domain);
	socket->bound = true;
	if (!od_has_connections(socket))
		od_occupy_address(socket);
}

void od_call_listener(struct od_task *task, struct od_object *client, struct od_object *listener,
		      struct od_object *connection, struct od_bytes to)
{
	struct od_socket *caller = client->socket, *socket;
	const struct od_socket *taker = listener->socket;

	if (!connection) {
		connection = od_object_new(OD_OBJECT_SOCKET);
		connection->flags = OD_OBJECT_ACCEPTED | (client->flags & OD_OBJECT_DATAGRAM);
		connection->diverged = client->diverged;
	}
	connection->descriptor = client->descriptor;
	od_socket_accepted(connection, listener);
	socket = connection->socket;
	socket->domain = taker->modelled ? taker->domain : caller->domain;
	socket->type = caller->type;
	od_join_sockets(client, connection);
	if (caller->domain == OD_AF_UNIX) {
		caller->peer = taker->own;
		socket->peer = task ? od_ucred_of(task, true) : socket->peer;
	} else {
		caller->remote = od_source_address(od_keep_address(to), to, caller->domain);
		socket->local = od_source_address(caller->remote, to, socket->domain);
		socket->remote = od_source_address(caller->local, to, socket->domain);
	}
	od_begin_listening(listener, -1);
	od_add_caller(listener, connection, task);
	if (caller->domain != OD_AF_UNIX)
		od_wake_socket(caller, OD_ALL_EVENTS);
}

/* The connection that the recorded @client was joined to, if that is yet to be made. */
static struct od_object *recorded_connection(const struct od_object *client)
{
	struct od_object *connection =
		od_is_planned(client) ? od_object(od_recorded_object(client->number)->peer) : NULL;

	return connection && !connection->opened ? connection : NULL;
}

static struct od_object *listener_of(const struct od_object *connection)
{
	return od_live_object(od_step_at(od_recorded_object(connection->number)->created)->object);
}

void od_miss_connect(const struct od_step *step)
{
	const struct od_item *to = od_item_of(step, OD_ITEM_INPUT, 1);
	const struct od_object *connection = od_object(od_recorded_object(step->object)->peer);
	const struct od_socket *taker =
		to ? od_find_taker(NULL, &(struct od_socket){ .type = OD_SOCK_STREAM },
				   od_address_of(to))
		   : NULL;

	od_depart(connection				       ? listener_of(connection)
		  : taker && od_is_loopback(od_address_of(to)) ? taker->object
							       : NULL);
}

/* Whether the recorded socket got bytes that no recorded task sent. */
static bool heard_outside(const struct od_object *client)
{
	const struct od_step *input = od_step_at(client->input);

	return input && od_result_of(input) > 0 && !od_recorded_object(client->number)->peer;
}

static bool has_begun(long result)
{
	return !result || result == -EINPROGRESS || od_is_interrupted(result);
}

static long connect_outside(struct od_task *task, struct od_object *object,
			    const struct od_step *step)
{
	struct od_socket *socket = object->socket;
	long result = od_result_of(step);

	if (!result && !socket->connected && od_is_nonblocking(task, object) && socket->modelled &&
	    socket->domain != OD_AF_UNIX && socket->type == OD_SOCK_STREAM &&
	    step->flags & OD_STEP_MAY_BLOCK)
		result = -EINPROGRESS;
	if (!has_begun(result))
		return result;
	socket->connected = true;
	socket->remote = od_item_of(step, OD_ITEM_INPUT, 1);
	od_meet_outside(task, socket, step);
	od_output_of(object)->marks |= OD_OPENED;
	if (od_has_connections(socket))
		object->operations = NULL;
	return result == -EINPROGRESS && !od_is_nonblocking(task, object) ? 0 : result;
}

/* The errno that the recorded machine gave such a call, or 0. */
static long recorded_verdict(struct od_task *task)
{
	const struct od_step *like = od_like_step(task);

	return like && od_is_verdict_on_address(od_result_of(like)) ? od_result_of(like) : 0;
}

static long refuse_outside(struct od_task *task, struct od_object *object)
{
	long error = recorded_verdict(task);

	if (error)
		return error;
	od_new_output(object, od_destination_name(task));
	od_output_of(object)->marks |= OD_OPENED;
	if (!od_control->guessed && !od_like_step(task))
		od_output_of(object)->marks |= OD_NOVEL;
	od_guess("a new connection to %s was refused", od_destination_name(task));
	return -ECONNREFUSED;
}

static bool is_answered(struct od_task *task)
{
	return !task->wait.object->socket->as.tcp.unanswered;
}

/* The client has sent its first segment. */
static long conclude_tcp(struct od_task *task, struct od_object *object)
{
	long error;

	object->socket->as.tcp.connecting = true;
	if (od_is_nonblocking(task, object))
		return -EINPROGRESS;
	object->users++;
	error = od_await(task, object, is_answered, 0, true);
	error = error == -EAGAIN ? -EINPROGRESS : error ?: od_finish_connecting(object->socket);
	od_object_put(object);
	return error;
}

static long refuse_inside(struct od_task *task, struct od_object *object, long error)
{
	struct od_socket *socket = object->socket;

	if (socket->domain == OD_AF_UNIX)
		return error;
	od_enclose(object, od_socket_kind(socket));
	socket->connected = socket->as.tcp.unanswered = true;
	od_reset_tcp(socket);
	return conclude_tcp(task, object);
}

static bool has_room(struct od_task *task)
{
	const struct od_socket *taker = (void *)task->wait.values[0];

	return !taker->object || !od_is_listener_full(taker->object);
}

/* Returns OD_RESTART once the Unix listener has room, or has gone. */
static long await_listener(struct od_task *task, struct od_object *object, struct od_socket *taker)
{
	long error;

	object->users++;
	error = od_await(task, object, has_room, (__u64)od_hold_socket(taker), true);
	od_put_socket(taker);
	od_object_put(object);
	return error ?: OD_RESTART;
}

static long connect_inside(struct od_task *task, struct od_object *object,
			   struct od_object *listener, struct od_object *connection)
{
	struct od_socket *socket = object->socket;
	/* The recorded one got through if it was accepted, or if its connect said so. */
	bool is_full = od_is_listener_full(listener) &&
		       (!od_follows(task, object) ||
			(!connection && od_result_of(task->step) == -EINPROGRESS));

	if (is_full && socket->domain == OD_AF_UNIX)
		return await_listener(task, object, listener->socket);
	if (socket->connected || socket->listening)
		return socket->connected ? -EISCONN : -EINVAL;
	socket->as.tcp.unanswered |= is_full;
	od_call_listener(task, object, listener, connection, od_destination(&task->call));
	return socket->domain == OD_AF_UNIX ? 0 : conclude_tcp(task, object);
}

static bool takes_calls(const struct od_socket *taker, const struct od_socket *caller)
{
	return taker && taker->type == caller->type && taker->listening &&
	       !(taker->domain == OD_AF_UNIX && taker->shutdown & OD_RECEIVES_NO_MORE);
}

static long connect_to_nobody(struct od_task *task, struct od_object *object,
			      const struct od_step *step, const struct od_socket *taker)
{
	long error = taker && taker->type != object->socket->type ? -EPROTOTYPE : -ECONNREFUSED;
	enum od_vacancy vacancy =
		taker ? (taker->altered ? OD_VACATED : OD_VACANT)
		      : od_vacancy_of(task, object->socket, od_destination(&task->call), &error);

	if (step && recorded_connection(object))
		vacancy = OD_VACATED;
	if (!vacancy || (step && heard_outside(object)))
		return step ? connect_outside(task, object, step) : refuse_outside(task, object);
	if (vacancy == OD_VACATED)
		od_depart(object);
	if (od_follows(task, object) && (od_result_of(step) != -EINPROGRESS || object->output))
		return connect_outside(task, object, step);
	return refuse_inside(task, object, error);
}

static long connect_stream(struct od_task *task, struct od_object *object,
			   const struct od_step *step)
{
	struct od_object *connection =
		step && has_begun(od_result_of(step)) ? recorded_connection(object) : NULL;
	struct od_object *listener = connection ? listener_of(connection) : NULL;
	struct od_socket *socket = object->socket;
	const struct od_socket *taker;

	/* A listen is timed at its end, so the connect may come first. */
	if (!listener || !listener->users || listener->diverged) {
		taker = od_find_taker(task, socket, od_destination(&task->call));
		if (!takes_calls(taker, socket) &&
		    !(listener && listener->users && !od_socket_of(listener)->modelled))
			return connect_to_nobody(task, object, step, taker);
		listener = taker ? taker->object : listener;
	}
	if (step && heard_outside(object))
		return connect_outside(task, object, step);
	if (!od_follows(task, object))
		od_depart(listener);
	else if (listener->diverged && (!connection || od_is_listener_full(listener)))
		od_depart(object);
	if (od_follows(task, object) && !connection &&
	    (!has_begun(od_result_of(step)) || !(object->flags & OD_OBJECT_ESTABLISHED)))
		return connect_outside(task, object, step);
	return connect_inside(task, object, listener, connection);
}

static long connect_datagrams(struct od_task *task, struct od_object *object,
			      const struct od_step *step)
{
	struct od_bytes to = od_destination(&task->call);
	struct od_socket *socket = object->socket, *taker = NULL;
	enum od_vacancy vacancy = OD_UNKNOWN_ADDRESS;
	long error = 0;

	if (socket->domain == OD_AF_UNIX && !(taker = od_find_taker(task, socket, to)))
		vacancy = od_vacancy_of(task, socket, to, &error);
	if (vacancy == OD_VACATED || (taker && taker->object->diverged))
		od_depart(object);
	if (taker && !od_follows(task, object) && taker->type != socket->type)
		return -EPROTOTYPE;
	if (vacancy && !od_follows(task, object))
		return error;
	if (step && od_result_of(step) && (!taker || od_follows(task, object)))
		return od_result_of(step);
	if (!step && !taker && (error = recorded_verdict(task)))
		return error;
	if (socket->domain == OD_AF_UNIX && (error = od_connect_unix_datagrams(socket, taker)))
		return error;
	socket->connected = true;
	socket->remote = taker ? taker->local : od_keep_address(to);
	return 0;
}

static long disconnect(struct od_object *object)
{
	struct od_socket *socket = object->socket;

	if (!object->operations || socket->listening)
		socket->modelled = false;
	else if (socket->domain == OD_AF_UNIX)
		return od_has_connections(socket) ? -EINVAL
						  : od_connect_unix_datagrams(socket, NULL);
	else if (od_has_connections(socket))
		od_disconnect_tcp(object);
	else
		od_disconnect_udp(socket);
	return 0;
}

static long connect_again(struct od_task *task, struct od_object *object)
{
	long result;

	if (od_is_nonblocking(task, object) || !object->socket->as.tcp.unanswered)
		result = od_finish_connecting(object->socket);
	else
		result = conclude_tcp(task, object);
	return od_follows(task, object) ? od_result_of(task->step) : result;
}

long od_connect(struct od_task *task, struct od_object *object, const struct od_step *step)
{
	struct od_bytes to = od_destination(&task->call);
	struct od_socket *socket = object->socket;
	int family = to.size >= 2 ? *(__u16 *)to.bytes : -1;
	bool was_connected = socket->connected;
	long result;

	if (!family)
		return disconnect(object);
	if (!socket->modelled && (family == OD_AF_UNIX || od_is_internet(family)))
		socket->domain = family;
	if (!object->operations && !(step && recorded_connection(object))) {
		if (step)
			return connect_outside(task, object, step);
		return socket->domain == OD_AF_NETLINK ? 0 : refuse_outside(task, object);
	}
	if (socket->listening && od_follows(task, object))
		return od_result_of(step);
	if (was_connected && od_is_inside(object) && od_is_internet(socket->domain))
		return connect_again(task, object);
	od_choose_source(socket, to);
	if (socket->domain != OD_AF_UNIX && od_has_connections(socket))
		socket->error = 0;
	result = (od_has_connections(socket) ? connect_stream : connect_datagrams)(task, object,
										   step);
	/* The recorded run has such a connection, though no recorded task took it. */
	if (step && od_is_planned(object) && has_begun(od_result_of(step)) &&
	    !od_recorded_object(object->number)->peer)
		od_output_of(object)->marks |= OD_OPENED;
	if (od_is_internet(socket->domain) && !socket->connected)
		od_give_up_port(socket);
	return od_follows(task, object) && od_is_interrupted(od_result_of(step))
		       ? od_result_of(step)
		       : result;
}
