// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/accept.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/listeners.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"

static int flags_of(const struct od_call *call)
{
	return call->number == __NR_accept4 ? call->args[3] : 0;
}

void od_install_accepted(struct od_task *task, struct od_object *connection, int preferred)
{
	int flags = flags_of(&task->call);

	connection->descriptor =
		(struct od_descriptor){ .open_flags = O_RDWR | (flags & O_NONBLOCK),
					.mode = S_IFSOCK | 0777,
					.inode = connection->identity };
	connection->addressed = true;
	task->call.result = od_install(task, connection, preferred, 0, flags & O_CLOEXEC);
}

static void give_peer(struct od_task *task, struct od_bytes peer)
{
	od_give_address(&task->call, peer);
	od_draft_item(&task->draft, OD_ITEM_PEER, 0, peer.bytes, peer.size);
}

static bool has_lost_file(const struct od_socket *listener)
{
	struct stat status;

	return listener && listener->file && od_is_tainted(listener->file) && !od_world->live &&
	       od_sys(lstat, od_node_path(listener->file), &status) == -ENOENT;
}

static void begin_connection(struct od_task *task, struct od_object *connection,
			     const struct od_step *step)
{
	const struct od_item *peer = od_item_of(step, OD_ITEM_PEER, 0);
	struct od_object *listener = task->objects[0];
	struct od_bytes address = od_address_of(peer);

	if (peer)
		give_peer(task, address);
	od_socket_accepted(connection, listener);
	connection->socket->remote = peer;
	od_meet_outside(task, connection->socket, step);
	if (!connection->socket->modelled && address.size)
		connection->socket->domain = *(__u8 *)address.bytes;
	od_output_of(connection)->marks |= OD_OPENED;
	if (listener && has_lost_file(listener->socket))
		od_guess("a recorded connection came to %s, which the change has removed",
			 od_node_path(listener->socket->file));
	if (listener && od_is_ipv4(address) && *(__u8 *)address.bytes == OD_AF_INET6 &&
	    od_is_ipv6_only(listener->socket))
		od_guess("a listener that now takes only IPv6 got a recorded IPv4 connection");
}

static void accept_recorded(struct od_task *task, const struct od_step *step)
{
	struct od_object *connection, *listener = task->objects[0];
	struct od_call *call = &task->call;

	od_answer_from(task, step);
	if (listener)
		listener->filled_at = call->result < 0 ? 0 : od_position(step);
	if (call->result < 0)
		return;
	connection = od_linked_object(step, 0, OD_OBJECT_SOCKET);
	connection->severed = od_world->live;
	od_install_accepted(task, connection, call->result);
	if (od_mutated())
		begin_connection(task, connection, step);
}

static void accept_caller(struct od_task *task, struct od_object *listener,
			  const struct od_object *wanted)
{
	struct od_object *connection = od_take_caller(listener, wanted);
	const struct od_socket *socket = connection->socket;
	const struct od_item *peer =
		socket->domain == OD_AF_UNIX ? socket->other->local : socket->remote;
	struct od_call recorded;

	if (connection == wanted) {
		od_call_of(task->step, &recorded);
		if ((flags_of(&recorded) ^ flags_of(&task->call)) & O_NONBLOCK)
			od_depart(connection);
		if (!listener->diverged)
			peer = od_item_of(task->step, OD_ITEM_PEER, 0) ?: peer;
	}
	task->replaced |= connection != wanted;
	give_peer(task, peer ? od_address_of(peer) : od_no_address(socket->domain));
	od_install_accepted(task, connection, task->step ? od_result_of(task->step) : -1);
	od_object_put(connection);
}

static bool has_come(struct od_task *task)
{
	return task->wait.object->diverged ||
	       od_is_calling(task->wait.object, (void *)task->wait.values[0]);
}

/* Takes the connection that the recorded call got from inside. Returns false if it has none. */
static bool accept_as_recorded(struct od_task *task, struct od_object *listener,
			       struct od_object *wanted)
{
	od_begin_listening(listener, -1);
	if (listener->input != od_position(task->step))
		od_depart(listener);
	/* The order has been bent, and the client lags. */
	task->call.result = od_await(task, listener, has_come, (__u64)wanted, false);
	if (task->call.result)
		return true;
	if (listener->diverged)
		return false;
	listener->filled_at = listener->input;
	od_next_input(task, listener);
	accept_caller(task, listener, wanted);
	return true;
}

/* Whether the recorded call found no connection, and this one would find none either. */
static bool fails_again(const struct od_task *task, const struct od_object *listener)
{
	const struct od_step *step = task->step;

	if (step->flags & OD_STEP_INPUT ||
	    (task->replaced && !od_is_interrupted(od_result_of(step))))
		return false;
	return od_result_of(step) != -EAGAIN ||
	       (od_gives_up(task, listener) && !od_has_input(listener));
}

void od_replay_accept(struct od_task *task)
{
	struct od_object *listener = task->objects[0], *wanted;
	const struct od_socket *socket = od_socket_of(listener);
	const struct od_step *step = task->step;

	if (step && (!socket || fails_again(task, listener)))
		return accept_recorded(task, step);
	wanted = od_recorded_caller(step);
	if (wanted && accept_as_recorded(task, listener, wanted))
		return;
	task->call.result = listener ? od_await_input(task, listener) : -EBADF;
	if (task->call.result)
		return;
	if (od_has_caller(listener) && listener->diverged &&
	    (wanted || !step || !(step->flags & OD_STEP_INPUT) || !listener->input))
		return accept_caller(task, listener, wanted);
	if (!listener->input ||
	    (socket && (socket->deafened ||
			(socket->shutdown & OD_RECEIVES_NO_MORE && !od_has_input(listener))))) {
		task->call.result = -EINVAL;
		return;
	}
	accept_recorded(task, od_step_at(listener->input));
	od_next_input(task, listener);
	od_skip_recorded_callers(listener);
}
