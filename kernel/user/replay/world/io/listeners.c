// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/listeners.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/ports.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/io/tcp.h"
#include "kernel/user/replay/world/io/unix_sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

/* The default of net.core.somaxconn. */
#define MAX_BACKLOG 4096

struct caller {
	struct caller *next;
	struct od_object *connection;
	__u32 tid; /* that made the connect, or 0 if that was added */
	bool unanswered; /* it found the queue full */
};

struct listener {
	struct caller *first, **end;
	__u32 backlog, count; /* of those that are answered */
};

static struct listener *state_of(const struct od_object *object)
{
	return object->operations == &od_listener_kind ? object->state : NULL;
}

struct od_object *od_recorded_caller(const struct od_step *step)
{
	__u32 number = step && step->family == OD_ACCEPT && step->link_count
			       ? od_step_links(step)->object
			       : 0;

	return od_recorded_object(number)->peer ? od_object(number) : NULL;
}

void od_skip_recorded_callers(struct od_object *listener)
{
	while (listener->diverged && od_recorded_caller(od_step_at(listener->input)))
		listener->input = od_step_at(listener->input)->next_input;
}

void od_begin_listening(struct od_object *object, int backlog)
{
	struct listener *listener = state_of(object);

	if (!listener) {
		listener = object->state = od_new(struct listener);
		listener->end = &listener->first;
		listener->backlog = MAX_BACKLOG;
		object->operations = &od_listener_kind;
	}
	listener->backlog = backlog < 0 ? listener->backlog : (__u32)od_min(backlog, MAX_BACKLOG);
	od_skip_recorded_callers(object);
	od_stir();
}

bool od_is_listener_full(const struct od_object *listener)
{
	return state_of(listener) && state_of(listener)->count > state_of(listener)->backlog;
}

bool od_has_caller(const struct od_object *listener)
{
	return state_of(listener) && state_of(listener)->count;
}

bool od_is_calling(const struct od_object *listener, const struct od_object *connection)
{
	return od_has_caller(listener) && connection->socket && connection->socket->unaccepted;
}

void od_add_caller(struct od_object *object, struct od_object *connection,
		   const struct od_task *task)
{
	struct listener *listener = state_of(object);
	struct caller *caller = *listener->end = od_new(struct caller);
	struct od_socket *client = connection->socket->other;

	listener->end = &caller->next;
	caller->connection = connection;
	caller->tid = task && task->step ? task->tid : 0;
	caller->unanswered = client->domain != OD_AF_UNIX && client->as.tcp.unanswered;
	connection->users++;
	connection->opened = connection->socket->unaccepted = true;
	listener->count += !caller->unanswered;
	if (!caller->unanswered)
		od_wake_socket(object->socket, OD_ARRIVAL);
}

static struct od_object *unlink_caller(struct listener *listener, struct caller **link)
{
	struct caller *caller = *link;
	struct od_object *connection = caller->connection;

	*link = caller->next;
	if (!caller->next)
		listener->end = link;
	listener->count -= !caller->unanswered;
	od_free(caller, sizeof(*caller));
	return connection;
}

/* TCP tries again after a second. Here the first that still waits gets the room at once. */
static void answer_next(struct od_object *object)
{
	struct listener *listener = state_of(object);

	for (struct caller **link = &listener->first;
	     *link && listener->count == listener->backlog;) {
		struct od_socket *socket = (*link)->connection->socket, *client = socket->other;

		if (!(*link)->unanswered) {
			link = &(*link)->next;
		} else if (!client->object || client->other != socket) {
			od_set_other(socket, NULL);
			od_object_put(unlink_caller(listener, link));
		} else {
			(*link)->unanswered = client->as.tcp.unanswered = false;
			listener->count++;
			od_wake_socket(client, OD_ALL_EVENTS);
			od_wake_socket(object->socket, OD_ARRIVAL);
		}
	}
}

/* Connects are timed at their start, so those of two tasks may have arrived in either order. */
static struct caller **find_wanted(const struct od_object *object, const struct od_object *wanted)
{
	struct caller **first = &state_of(object)->first, **link = first;

	while (*link && (*link)->connection != wanted)
		link = &(*link)->next;
	for (const struct caller *each = *first; *link && object->diverged && each != *link;
	     each = each->next)
		if (!each->tid || !(*link)->tid || each->tid == (*link)->tid)
			return NULL;
	return *link && !(*link)->unanswered ? link : NULL;
}

struct od_object *od_take_caller(struct od_object *listener, const struct od_object *wanted)
{
	struct caller **link = wanted ? find_wanted(listener, wanted) : NULL;
	struct od_object *connection;

	if (!link)
		for (link = &state_of(listener)->first; (*link)->unanswered;)
			link = &(*link)->next;
	connection = unlink_caller(state_of(listener), link);
	connection->socket->unaccepted = false;
	if (listener->diverged && connection != wanted)
		od_depart(connection);
	if (listener->socket->domain != OD_AF_UNIX)
		answer_next(listener);
	od_stir();
	return connection;
}

static __u32 readiness(struct od_object *object)
{
	const struct od_socket *socket = object->socket;

	return (od_has_caller(object) || od_has_recorded_input(object) ? OD_READABLE : 0) |
	       (socket->shutdown & OD_RECEIVES_NO_MORE && socket->domain == OD_AF_UNIX
			? OD_READABLE | POLLRDHUP
			: 0) |
	       (socket->shutdown == OD_SHUT_DOWN && socket->domain == OD_AF_UNIX ? POLLHUP : 0);
}

static bool has_input(const struct od_object *object)
{
	return (object->diverged || od_world->live) && od_has_caller(object);
}

static void release(struct od_object *object)
{
	struct listener *listener = state_of(object);

	while (listener->first) {
		if (object->diverged)
			od_depart(listener->first->connection);
		od_object_put(unlink_caller(listener, &listener->first));
	}
	od_free(listener, sizeof(*listener));
}

/* A TCP socket stops listening, and a Unix one only refuses new callers. */
static long shut_down(struct od_object *object, int how)
{
	struct od_socket *socket = object->socket;

	if (socket->domain == OD_AF_UNIX) {
		socket->shutdown |= how;
	} else if (how & OD_RECEIVES_NO_MORE) {
		release(object);
		socket->listening = false;
		od_give_up_port(socket);
		socket->shutdown = 0;
		object->operations = socket->modelled ? od_socket_kind(socket) : NULL;
	} else {
		return 0;
	}
	od_wake_socket(socket, OD_ALL_EVENTS);
	return 0;
}

static long unread(const struct od_object *object)
{
	(void)object;
	return -EINVAL;
}

static long unsent(const struct od_object *object)
{
	return object->socket->domain == OD_AF_UNIX ? 0 : -EINVAL;
}

static bool is_contained(const struct od_object *object)
{
	return !object->input || od_recorded_caller(od_step_at(object->input));
}

static void depart(struct od_object *object)
{
	object->socket->altered = true;
	od_skip_recorded_callers(object);
}

static long write_listener(struct od_task *task, struct od_object *object,
			   const struct od_write *data)
{
	(void)task, (void)data;
	return object->socket->domain == OD_AF_UNIX ? -ENOTCONN : -EPIPE;
}

static void read_listener(struct od_task *task, struct od_object *object)
{
	(void)object;
	task->call.result = task->call.data.size ? -ENOTCONN : 0;
}

const struct od_kind od_listener_kind = {
	.read = read_listener,
	.write = write_listener,
	.readiness = readiness,
	.release = release,
	.has_input = has_input,
	.unread = unread,
	.unsent = unsent,
	.shutdown = shut_down,
	.is_contained = is_contained,
	.depart = depart,
};
