// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/sockets.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/netlink.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/recipes.h"
#include "kernel/user/replay/world/io/socket_options.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/arguments.h"
#include "kernel/user/replay/world/objects/objects.h"

/* Above the range from which Linux picks ports. */
#define FIRST_SPARE_PORT 61000
/* How many steps a socket's first datagram looks ahead for the recorded one. */
#define SENDER_REACH 1024

/* Makes the task's descriptors for @old refer to @new. */
static void become(struct od_task *task, struct od_object *old, struct od_object *new)
{
	if (old == new)
		return;
	new->descriptor = old->descriptor;
	new->flags |= old->flags &OD_OBJECT_DATAGRAM;
	new->opened = true;
	new->shut = false;
	od_socket_move(old, new);
	od_forget_recipe(new);
	new->recipe = old->recipe;
	old->recipe = NULL;
	new->watches = old->watches;
	old->watches = NULL;
	for (struct od_watch *watch = new->watches; watch; watch = watch->next_of_object)
		watch->object = new;
	for (__u32 fd = 0; fd < task->table->size; fd++) {
		if (task->table->fds[fd].object != old)
			continue;
		task->table->fds[fd].object = new;
		new->users++;
		old->users--;
	}
	old->opened = old->users;
	task->objects[0] = new;
}

static __u32 count_descriptors(const struct od_task *task, const struct od_object *object)
{
	__u32 count = 0;

	for (__u32 fd = 0; fd < task->table->size; fd++)
		count += task->table->fds[fd].object == object;
	return count;
}

/*
 * Whether @socket can be the recorded object @number. A socket that only happened to be matched
 * with that one's creation gives it up.
 */
static bool claim(struct od_task *task, struct od_object *socket, __u32 number)
{
	struct od_object *recorded = od_object(number);

	if (!recorded || recorded == socket || recorded->addressed || !recorded->users)
		return recorded && (recorded == socket || !recorded->users);
	if (count_descriptors(task, recorded) != recorded->users)
		return false;
	become(task, recorded, od_object_new(OD_OBJECT_SOCKET));
	task->objects[0] = socket;
	return true;
}

/* A deleted step that gave a socket this address, if that socket is still to be had. */
static const struct od_step *find_unused(struct od_task *task)
{
	const struct od_plan_key *key = od_find_key(task->key);

	for (__u32 at = key ? key->first : 0; at && at <= key->last; at = od_step_at(at)->next) {
		const struct od_step *step = od_step_at(at);

		if (step->key == task->key && step->object &&
		    od_world->mode.fit(task, step) == OD_FITS &&
		    !od_object(step->object)->addressed &&
		    (!od_object(step->object)->users ||
		     od_object(step->object) == task->objects[0]))
			return step;
	}
	return NULL;
}

static bool is_unused_sender(const struct od_object *socket)
{
	return socket->kind == OD_OBJECT_SOCKET && socket->flags & OD_OBJECT_DATAGRAM &&
	       !socket->addressed && !(socket->number && od_output_of(socket)->size);
}

static bool is_sent_to(const struct od_step *step, struct od_bytes to)
{
	const struct od_item *peer = od_item_of(step, OD_ITEM_PEER, 0);

	return peer && od_destination_identity(od_item_data(peer), peer->size) ==
			       od_destination_identity(to.bytes, to.size);
}

/* Whether @step is the first datagram of a socket like @socket, which was made by now. */
static bool is_first_datagram(const struct od_step *step, const struct od_socket *socket)
{
	const struct od_plan_object *recorded = od_recorded_object(step->object);
	const struct od_step *made = od_step_at(recorded->created);

	return step->family == OD_WRITE && recorded->first_output == od_position(step) &&
	       !(recorded->flags & (OD_OBJECT_BOUND | OD_OBJECT_CONNECTED)) &&
	       od_is_event(made, OD_EVENT_SYSCALL, __NR_socket) && od_is_done(recorded->created) &&
	       (od_arg_of(made, 1) & OD_SOCK_TYPE_MASK) == socket->type &&
	       od_arg_of(made, 2) == socket->protocol;
}

void od_pair_sender(struct od_task *task)
{
	struct od_object *socket = task->objects[0];
	const struct od_step *step = od_next_step(task);
	struct od_bytes to;

	if (!socket || !is_unused_sender(socket) || !socket->socket || !socket->socket->modelled ||
	    socket->socket->bound || socket->socket->connected)
		return;
	to = od_destination(&task->call);
	if (!to.bytes || is_sent_to(od_step_at(socket->output), to) ||
	    count_descriptors(task, socket) + !!task->held[0] != socket->users)
		return;
	for (int i = 0; step && i < SENDER_REACH; step = od_step_at(step->next), i++) {
		if (!is_first_datagram(step, socket->socket) || !is_sent_to(step, to) ||
		    !is_unused_sender(od_object(step->object)) ||
		    !claim(task, socket, step->object))
			continue;
		od_drop_objects(task);
		become(task, socket, od_object(step->object));
		od_identify_call(task);
		od_hold_objects(task);
		return;
	}
}

static struct od_item *new_address(const void *bytes, __u32 size)
{
	struct od_item *item = od_alloc(sizeof(*item) + size);

	item->size = size;
	memcpy(item + 1, bytes, size);
	return item;
}

/* @address, with a port that no recorded socket has if it names none. */
static const struct od_item *with_port(const void *address, __u32 size)
{
	struct od_item *item = new_address(address, size);
	__u16 *words = (__u16 *)(item + 1);

	if (size >= 4 && (words[0] == OD_AF_INET || words[0] == OD_AF_INET6) && !words[1])
		words[1] = __builtin_bswap16(FIRST_SPARE_PORT +
					     ++od_world->names % (0x10000 - FIRST_SPARE_PORT));
	return item;
}

/* What getsockname gives before there is an address. */
static struct od_bytes no_address(const struct od_socket *socket)
{
	__u16 *any = memset(od_room(OD_SOCKADDR_MAX), 0, OD_SOCKADDR_MAX);

	*any = socket->domain;
	return (struct od_bytes){ any, socket->domain == OD_AF_INET6	 ? 28
				       : socket->domain == OD_AF_INET	 ? 16
				       : socket->domain == OD_AF_NETLINK ? 12
									 : 2 };
}

/* The path that the current call names as a Unix socket's, or NULL. */
static struct od_node *socket_node(struct od_task *task, int flags)
{
	struct od_bytes to = od_destination(&task->call);
	char *path = memset(od_room(OD_SOCKADDR_MAX + 1), 0, OD_SOCKADDR_MAX + 1);

	memcpy(path, to.bytes, od_min(to.size, (__u32)OD_SOCKADDR_MAX));
	if (*(__u16 *)path != OD_AF_UNIX || !path[2])
		return NULL;
	return od_resolve(task->place->root, task->place->cwd, path + 2, flags);
}

/* Returns the errno that the file system gives a bind, or 0. */
static long make_socket_file(struct od_task *task, bool as_recorded)
{
	struct od_node *node = socket_node(task, as_recorded ? 0 : OD_FETCH);
	long error;

	if (!node || node->special)
		return 0;
	as_recorded &= !od_is_tainted(node);
	od_use_umask(task);
	error = od_sys(mknod, od_node_path(node), S_IFSOCK | 0777, 0);
	if (task->objects[0]->socket)
		task->objects[0]->socket->file = node;
	if (!error) {
		od_inode_name(node, od_inode_make(task, node->parent, S_IFSOCK | 0777));
		od_node_changed(node, as_recorded);
	}
	return as_recorded || error == -EPERM ? 0 : error == -EEXIST ? -EADDRINUSE : error;
}

static long bind_anew(struct od_task *task, struct od_object *socket)
{
	struct od_bytes address = od_destination(&task->call);
	long error = make_socket_file(task, false);

	if (error)
		return error;
	socket->local = with_port(address.bytes, address.size);
	od_socket_bound(socket);
	if (socket->socket->domain != OD_AF_NETLINK)
		od_assume("nothing came to %s, where the recording does not listen",
			  od_destination_name(task));
	return 0;
}

/* A connection is taken to leave from the address that it goes to, as one on loopback does. */
static void join(struct od_task *task, struct od_object *socket)
{
	struct od_bytes address = od_destination(&task->call);

	socket->remote = new_address(address.bytes, address.size);
	socket->socket->connected = true;
	if (socket->local || socket->socket->domain == OD_AF_UNIX || address.size < 4)
		return;
	address.bytes = memcpy(od_room(address.size), address.bytes, address.size);
	((__u16 *)address.bytes)[1] = 0;
	socket->local = with_port(address.bytes, address.size);
}

static long connect_inside(struct od_task *task, struct od_object *socket,
			   struct od_object *listener)
{
	struct od_object *connection = od_object_new(OD_OBJECT_SOCKET);

	join(task, socket);
	connection->flags = OD_OBJECT_ACCEPTED | (socket->flags & OD_OBJECT_DATAGRAM);
	connection->descriptor = socket->descriptor;
	connection->local = socket->remote;
	connection->remote = socket->local;
	connection->peer = socket;
	socket->peer = connection;
	od_socket_accepted(connection, listener);
	od_add_caller(listener, connection);
	od_touch(socket, true);
	return od_is_nonblocking(task, socket) && socket->socket->domain != OD_AF_UNIX
		       ? -EINPROGRESS
		       : 0;
}

/* Whether the recorded machine is known to have had nothing at that Unix socket's path. */
static bool is_absent(struct od_task *task)
{
	const struct od_node *node = socket_node(task, OD_FOLLOW);
	const char *path = node ? od_node_path(node) : NULL;

	if (!node || !node->missing)
		return false;
	od_send_message(OD_MSG_ABSENT, 0, path, strlen(path));
	return od_receive_reply(NULL).value;
}

static long connect_anew(struct od_task *task, struct od_object *socket)
{
	struct od_bytes address = od_destination(&task->call);
	struct od_object *listener = od_find_listener(socket->socket, address.bytes, address.size);

	if (address.size >= 2 && !*(__u16 *)address.bytes) {
		socket->socket->connected = false;
		return 0;
	}
	if (listener)
		return connect_inside(task, socket, listener);
	if (is_absent(task))
		return -ENOENT;
	if (socket->socket->domain == OD_AF_NETLINK)
		return 0;
	if (socket->flags & OD_OBJECT_DATAGRAM) {
		join(task, socket);
		return 0;
	}
	od_new_output(socket, od_destination_name(task));
	od_output_of(socket)->marks |= OD_OPENED;
	if (!od_control->guessed && !od_like_step(task))
		od_output_of(socket)->marks |= OD_NOVEL;
	od_guess("a new connection to %s was refused", od_destination_name(task));
	return -ECONNREFUSED;
}

static long answer_unrecorded(struct od_task *task, struct od_object *socket)
{
	const struct od_step *like = od_like_step(task);

	/* It must not get the input of the socket that it was matched with. */
	if (od_is_planned(socket) && !socket->addressed)
		become(task, socket, od_object_new(OD_OBJECT_SOCKET));
	socket = task->objects[0];
	if (!od_socket_of(socket))
		return -ENOTSOCK;
	socket->socket->altered = true;
	if (like && od_result_of(like) < 0 && od_result_of(like) != -EINPROGRESS &&
	    !od_is_interrupted(od_result_of(like)))
		return od_result_of(like);
	return task->call.row->family == OD_BIND ? bind_anew(task, socket)
						 : connect_anew(task, socket);
}

static long connect_as_recorded(struct od_task *task, struct od_object *socket,
				const struct od_step *step)
{
	struct od_socket *state = od_socket_of(socket);
	struct od_bytes address = od_destination(&task->call);
	long result = od_result_of(step);

	socket->remote = od_item_of(step, OD_ITEM_INPUT, 1);
	if (!state)
		return result;
	if (address.size >= 2 && !*(__u16 *)address.bytes)
		state->modelled = false;
	if (!result && !state->connected && od_is_nonblocking(task, socket) && state->modelled &&
	    state->domain != OD_AF_UNIX && state->type == OD_SOCK_STREAM &&
	    step->flags & OD_STEP_MAY_BLOCK)
		result = -EINPROGRESS;
	state->connected |= !result || result == -EINPROGRESS || od_is_interrupted(result);
	if (state->connected)
		od_output_of(socket)->marks |= OD_OPENED;
	return result == -EINPROGRESS && !od_is_nonblocking(task, socket) ? 0 : result;
}

void od_replay_address(struct od_task *task)
{
	struct od_object *socket = task->objects[0];
	const struct od_step *step = task->step ?: socket ? find_unused(task) : NULL;
	const struct od_item *local = od_item_of(step, OD_ITEM_LOCAL, 0);
	struct od_call *call = &task->call;
	bool binds = call->row->family == OD_BIND;

	call->result = step ? od_result_of(step) : -EBADF;
	if (socket && binds && !call->result)
		call->result = make_socket_file(task, true);
	if (!socket || !od_mutated() || (step && call->result != od_result_of(step)))
		return;
	if (!step) {
		call->result = answer_unrecorded(task, socket);
		return;
	}
	if (!socket->addressed && claim(task, socket, step->object))
		become(task, socket, od_object(step->object));
	socket = task->objects[0];
	if (socket->socket && socket->socket->altered && !socket->socket->modelled &&
	    socket->socket->protocol && socket->socket->domain != OD_AF_NETLINK)
		od_guess("a socket of protocol %u got what the recorded one did",
			 socket->socket->protocol);
	socket->addressed = true;
	socket->local = local ?: socket->local;
	if (!binds)
		call->result = connect_as_recorded(task, socket, step);
	else if (!call->result && od_socket_of(socket))
		od_socket_bound(socket);
	if (od_has_input(socket))
		od_touch(socket, true);
	if (local)
		od_draft_item(&task->draft, OD_ITEM_LOCAL, 0, od_item_data(local), local->size);
}

void od_replay_listen(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	struct od_socket *socket = od_socket_of(object);
	struct od_bytes any;

	task->call.result = task->step ? od_result_of(task->step) : 0;
	if (task->call.result || !socket)
		return;
	socket->listening = true;
	if (!socket->bound && socket->modelled && !task->step) {
		any = no_address(socket);
		object->local = with_port(any.bytes, any.size);
		od_socket_bound(object);
	}
	socket->bound = true;
	od_touch(object, od_has_input(object));
}

static void give_address(struct od_call *call, struct od_bytes address)
{
	od_answer(call, OD_SLOT_ADDRESS, address.bytes, address.size);
	od_answer(call, OD_SLOT_ADDRESS_SIZE,
		  memcpy(od_room(sizeof(address.size)), &address.size, sizeof(address.size)),
		  sizeof(address.size));
}

static struct od_bytes bytes_of(const struct od_item *item)
{
	return (struct od_bytes){ (void *)od_item_data(item), item->size };
}

void od_replay_socket_name(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	const struct od_socket *socket = od_socket_of(object);
	const struct od_step *step = task->step ?: od_like_step(task);
	struct od_call *call = &task->call;
	bool own = call->number == __NR_getsockname;
	const struct od_item *address = own ? object->local : object->remote;
	bool lacks_address = socket && socket->modelled && !object->addressed &&
			     object->flags & (OD_OBJECT_BOUND | OD_OBJECT_CONNECTED);

	if (step && !lacks_address)
		return od_answer_from(task, step);
	call->result = !socket						? -ENOTSOCK
		       : !own && socket->modelled && !socket->connected ? -ENOTCONN
									: 0;
	if (call->result)
		return;
	if (od_is_local_netlink(object) && own)
		return od_name_netlink(task, object);
	if (!address && !socket->modelled)
		od_guess("%s, which the recording does not answer", call->row->name);
	else if (own && socket->connected && address && od_is_wildcard(address))
		od_assume("a connection's own address was its listener's");
	give_address(call, address ? bytes_of(address) : no_address(socket));
}

void od_install_accepted(struct od_task *task, struct od_object *connection, int preferred)
{
	int flags = task->call.number == __NR_accept4 ? task->call.args[3] : 0;

	connection->descriptor =
		(struct od_descriptor){ .open_flags = O_RDWR | (flags & O_NONBLOCK),
					.mode = S_IFSOCK | 0777,
					.inode = connection->identity };
	connection->addressed = true;
	task->call.result = od_install(task, connection, preferred, 0, flags & O_CLOEXEC);
}

static bool is_ipv4_mapped(const struct od_item *address)
{
	static const __u8 prefix[12] = { [10] = 0xff, 0xff };

	return address && address->size >= 24 &&
	       *(const __u8 *)od_item_data(address) == OD_AF_INET6 &&
	       !memcmp((const __u8 *)od_item_data(address) + 8, prefix, sizeof(prefix));
}

static bool has_lost_file(const struct od_socket *listener)
{
	struct stat status;

	return listener && listener->file && od_is_tainted(listener->file) && !od_world->live &&
	       od_sys(lstat, od_node_path(listener->file), &status) == -ENOENT;
}

static void accept_from(struct od_task *task, const struct od_step *step)
{
	const struct od_item *peer = od_item_of(step, OD_ITEM_PEER, 0);
	struct od_object *connection, *listener = task->objects[0];
	struct od_call *call = &task->call;

	od_answer_from(task, step);
	if (listener)
		listener->filled_at = call->result < 0 ? 0 : od_position(step);
	if (call->result < 0)
		return;
	if (od_mutated() && peer) {
		give_address(call, bytes_of(peer));
		od_draft_item(&task->draft, OD_ITEM_PEER, 0, od_item_data(peer), peer->size);
	}
	connection = od_linked_object(step, 0, OD_OBJECT_SOCKET);
	connection->severed = od_world->live;
	connection->local = listener ? listener->local : NULL;
	connection->remote = peer;
	od_install_accepted(task, connection, call->result);
	if (!od_mutated())
		return;
	od_socket_accepted(connection, listener);
	od_output_of(connection)->marks |= OD_OPENED;
	if (listener && has_lost_file(listener->socket))
		od_guess("a recorded connection came to %s, which the change has removed",
			 od_node_path(listener->socket->file));
	if (listener && is_ipv4_mapped(peer) && od_is_ipv6_only(listener->socket))
		od_guess("a listener that now takes only IPv6 got a recorded IPv4 connection");
}

static void accept_caller(struct od_task *task, struct od_object *connection)
{
	give_address(&task->call, connection->remote ? bytes_of(connection->remote)
						     : no_address(connection->socket));
	od_install_accepted(task, connection, -1);
	od_object_put(connection);
}

void od_replay_accept(struct od_task *task)
{
	struct od_object *listener = task->objects[0];
	const struct od_step *step = task->step;

	if (step && (!od_mutated() || !listener ||
		     (!(step->flags & OD_STEP_INPUT) &&
		      (od_result_of(step) != -EAGAIN || od_gives_up(task, listener)))))
		return accept_from(task, step);
	task->call.result = listener ? od_await_input(task, listener) : -EBADF;
	if (task->call.result)
		return;
	if (listener->socket && listener->socket->callers && !(step && step->flags & OD_STEP_INPUT))
		return accept_caller(task, od_take_caller(listener));
	if (!listener->input || (listener->socket && listener->socket->deafened)) {
		task->call.result = -EINVAL;
		return;
	}
	accept_from(task, od_step_at(listener->input));
	od_next_input(task, listener);
}

void od_replay_shutdown(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	struct od_socket *socket = od_socket_of(object);
	int how = task->call.args[1];

	task->call.result = task->step ? od_result_of(task->step) : object ? 0 : -EBADF;
	if (task->call.result || !object)
		return;
	if (how != OD_SHUT_WR) {
		object->drained = true;
		if (socket && !task->step)
			socket->deafened = true;
		od_touch(object, !task->step);
	}
	if (how == OD_SHUT_RD || (!object->peer && (!socket || od_world->live)))
		return;
	od_note_closing(object, false);
	object->shut = true;
	if (socket && !task->step)
		socket->muted = true;
	if (object->peer)
		od_touch(object->peer, !task->step || object->peer->diverged);
}
