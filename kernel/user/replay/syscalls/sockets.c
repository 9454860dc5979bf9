// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/sockets.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/connections.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/listeners.h"
#include "kernel/user/replay/world/io/netlink.h"
#include "kernel/user/replay/world/io/ports.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/recipes.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/arguments.h"
#include "kernel/user/replay/world/objects/objects.h"

/* Makes the task's descriptors for @old refer to @new. */
static void become(struct od_task *task, struct od_object *old, struct od_object *new)
{
	if (old == new)
		return;
	new->descriptor = old->descriptor;
	new->flags |= old->flags &OD_OBJECT_DATAGRAM;
	new->opened = new->displaced = true;
	new->shut = false;
	new->diverged |= od_socket_of(old) && old->socket->altered;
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

/* Whether a bind to @address leaves no choice to Linux. */
static bool names_place(struct od_bytes address)
{
	return od_port_in(address) || (address.size > 2 && *(__u8 *)address.bytes == OD_AF_UNIX);
}

/*
 * A step that gave a socket this address, if that socket is still to be had. One that is yet to
 * come must keep its socket if the world can answer the call by itself.
 */
static const struct od_step *find_unused(struct od_task *task)
{
	const struct od_plan_key *key = od_world->mode.arrive ? NULL : od_find_key(task->key);
	const struct od_socket *socket = task->objects[0]->socket;
	bool binds = od_is_call(task, OD_BIND),
	     is_inside = key && !binds && socket && od_calls_inside(task, socket);
	bool is_any_port = binds && !names_place(od_destination(&task->call));

	for (__u32 at = key ? key->first : 0; at && at <= key->last; at = od_step_at(at)->next) {
		const struct od_step *step = od_step_at(at);
		const struct od_object *recorded =
			step->key == task->key ? od_object(step->object) : NULL;

		if (!recorded || od_world->mode.fit(task, step) != OD_FITS || recorded->addressed ||
		    (od_result_of(step) < 0 && od_result_of(step) != -EINPROGRESS &&
		     (binds || is_inside)))
			continue;
		if (recorded->kind != OD_OBJECT_SOCKET || recorded->flags & OD_OBJECT_ACCEPTED ||
		    (is_any_port && recorded->flags & OD_OBJECT_WELL_KNOWN))
			continue;
		if (recorded == task->objects[0] ||
		    (!recorded->users && (od_is_done(at) || !(is_inside || is_any_port))))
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
	for (int i = 0; step && i < OD_FAR; step = od_step_at(step->next), i++) {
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

/* Returns the errno that the file system gives a bind, or 0. */
static long make_socket_file(struct od_task *task, bool as_recorded)
{
	struct od_node *node =
		od_socket_node(task, od_destination(&task->call), as_recorded ? 0 : OD_FETCH);
	struct od_socket *socket = task->objects[0]->socket;
	long error;

	if (!node || node->special)
		return 0;
	as_recorded &= !od_is_tainted(node);
	od_use_umask(task);
	error = od_sys(mknod, od_node_path(node), S_IFSOCK | 0777, 0);
	if (!error) {
		od_inode_name(node, od_inode_make(task, node->parent, S_IFSOCK | 0777));
		od_node_changed(node, as_recorded);
	}
	error = as_recorded || error == -EPERM ? 0 : error == -EEXIST ? -EADDRINUSE : error;
	if (socket && !error) {
		socket->file = node;
		socket->inode = od_inode_of(node);
	}
	return error;
}

/* The socket becomes the one of @step, or else one that gets no recorded input. */
static struct od_object *take_identity(struct od_task *task, const struct od_step *step)
{
	struct od_object *socket = task->objects[0];

	if (step && !socket->addressed && claim(task, socket, step->object))
		become(task, socket, od_object(step->object));
	else if (!step && od_is_planned(socket) && !socket->addressed && !od_is_inside(socket))
		become(task, socket, od_object_new(OD_OBJECT_SOCKET));
	socket = task->objects[0];
	if (step && socket->socket->altered && !socket->socket->modelled &&
	    socket->socket->protocol && socket->socket->domain != OD_AF_NETLINK)
		od_guess("a socket of protocol %u got what the recorded one did",
			 socket->socket->protocol);
	socket->addressed |= !!step;
	socket->socket->altered |= !step;
	if (!task->step || !step || socket->number != step->object)
		od_depart(socket);
	if (od_has_input(socket))
		od_touch(socket, true);
	return socket;
}

static long bind_anew(struct od_task *task, const struct od_socket *socket)
{
	const struct od_step *like = task->step ?: od_like_step(task);
	struct od_bytes address = od_destination(&task->call);
	long error;

	/* One that is yet to come may meet a socket that the program has yet to make. */
	if (like && od_is_verdict_on_address(od_result_of(like)) &&
	    !od_calls_inside(task, socket) &&
	    (od_result_of(like) != -EADDRINUSE || od_is_done(od_position(like))))
		return od_result_of(like);
	error = make_socket_file(task, false);
	/* Nobody outside knows an address that Linux chooses. */
	if (!error && names_place(address))
		od_assume("nothing came to %s, where the recording does not listen",
			  od_address_name(address.bytes, address.size));
	return error;
}

static long bind(struct od_task *task, const struct od_step *step)
{
	const struct od_item *local = od_item_of(step, OD_ITEM_LOCAL, 0);
	struct od_bytes address = od_destination(&task->call);
	struct od_socket *socket = task->objects[0]->socket;
	long error;

	if (step && od_result_of(step) && task->replaced)
		step = NULL;
	if (step && od_result_of(step))
		return od_result_of(step);
	if (socket->bound && socket->modelled)
		return 0;
	error = step ? make_socket_file(task, true) : bind_anew(task, socket);
	if (error)
		return error;
	if (take_identity(task, step)->number != (step ? step->object : 0) &&
	    !(step && od_port_in(address)))
		local = NULL;
	socket->local = local ?: od_complete_address(socket, address);
	socket->chosen = od_keep_address(address);
	od_occupy_address(socket);
	return 0;
}

/* Whether Linux could give the socket the address from which the recorded one connected. */
static bool may_leave_from(const struct od_task *task, const struct od_object *object)
{
	const struct od_socket *socket = object->socket;

	if (socket->connected && od_has_connections(socket))
		return false;
	if (socket->domain == OD_AF_UNIX)
		return !socket->bound && od_takes_credentials(object) &&
		       !(object->flags & OD_OBJECT_WELL_KNOWN);
	return socket->bound ? od_follows(task, object) : !(object->flags & OD_OBJECT_WELL_KNOWN);
}

static long connect(struct od_task *task, const struct od_step *step)
{
	const struct od_item *local = od_item_of(step, OD_ITEM_LOCAL, 0);
	struct od_object *object = take_identity(task, step);
	struct od_socket *socket = object->socket;

	if (local && object->number == step->object && may_leave_from(task, object))
		socket->local = local;
	return od_connect(task, object, step);
}

void od_replay_address(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	const struct od_socket *socket = od_socket_of(object);
	const struct od_step *step = task->step ?: socket ? find_unused(task) : NULL;
	struct od_call *call = &task->call;
	bool binds = call->row->family == OD_BIND;

	if (!socket) {
		call->result = step ? od_result_of(step) : object ? -ENOTSOCK : -EBADF;
		if (object && binds && !call->result)
			make_socket_file(task, true);
		return;
	}
	call->result = (binds ? bind : connect)(task, step);
	if (socket->local && (!call->result || call->result == -EINPROGRESS))
		od_draft_item(&task->draft, OD_ITEM_LOCAL, 0, od_item_data(socket->local),
			      socket->local->size);
}

void od_replay_listen(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	struct od_socket *socket = od_socket_of(object);

	task->call.result = task->step && !task->replaced ? od_result_of(task->step) : 0;
	if (task->call.result || !socket)
		return;
	if (!socket->listening && socket->domain != OD_AF_UNIX)
		socket->deafened = object->drained = false;
	socket->listening = true;
	socket->own = od_ucred_of(task, true);
	if (socket->domain == OD_AF_UNIX)
		socket->peer = socket->own;
	if (socket->modelled && (!task->step || task->replaced))
		od_autobind(socket);
	socket->bound = true;
	od_begin_listening(object, od_min((__u32)task->call.args[1], ~0u >> 1));
	if (od_has_input(object))
		od_touch(object, true);
}

/* The recorded program may learn the port that Linux chose for it, and send there. */
static void learn_own_name(struct od_socket *socket, const struct od_step *step)
{
	const struct od_item *address = od_item_of(step, OD_ITEM_OUTPUT, OD_SLOT_ADDRESS);

	if (socket->local || !socket->modelled || !od_port_in(od_address_of(address)) ||
	    address->size != od_no_address(socket->domain).size)
		return;
	socket->local = address;
	od_occupy_address(socket);
}

static bool has_peer(const struct od_object *object)
{
	const struct od_socket *socket = object->socket;

	return socket->connected && !(object->operations == od_kinds.tcp &&
				      (socket->as.tcp.broken || socket->as.tcp.unanswered));
}

void od_replay_socket_name(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	struct od_socket *socket = od_socket_of(object);
	const struct od_step *step = task->step ?: od_like_step(task);
	struct od_call *call = &task->call;
	bool own = call->number == __NR_getsockname;
	const struct od_item *address = !socket ? NULL : own ? socket->local : socket->remote;
	bool lacks_address = socket && socket->modelled && !object->addressed &&
			     object->flags & (OD_OBJECT_BOUND | OD_OBJECT_CONNECTED);

	if (socket && own && task->step && !lacks_address)
		learn_own_name(socket, step);
	if (step && !lacks_address &&
	    !(socket && socket->modelled && object->operations &&
	      (object->diverged || !task->step) && (address || !own || !socket->bound)))
		return od_answer_from(task, step);
	call->result = !socket					       ? -ENOTSOCK
		       : !own && socket->modelled && !has_peer(object) ? -ENOTCONN
								       : 0;
	if (call->result)
		return;
	if (od_is_local_netlink(object) && own)
		return od_name_netlink(task, object);
	if (!own && socket->other && socket->domain == OD_AF_UNIX)
		address = socket->other->local;
	if (!address && !socket->modelled)
		od_guess("%s, which the recording does not answer", call->row->name);
	else if (own && socket->connected && address && od_is_wildcard(address))
		od_assume("a connection's own address was its listener's");
	od_give_address(call, address ? od_address_of(address) : od_no_address(socket->domain));
}

void od_replay_shutdown(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	struct od_socket *socket = od_socket_of(object);
	const struct od_kind *kind = socket ? od_kind_of(object) : NULL;
	int how = task->call.args[1];
	long result = task->step ? od_result_of(task->step) : object ? 0 : -EBADF;

	if (kind && kind->shutdown && how <= OD_SHUT_RDWR) {
		bool follows = od_follows(task, object);
		long own = kind->shutdown(object, how + 1);

		result = follows ? result : own;
	}
	task->call.result = result;
	if (result || !socket || od_is_inside(object))
		return;
	if (how != OD_SHUT_WR && (!kind->shutdown || kind != od_kind_of(object))) {
		object->drained = true;
		socket->deafened |= !task->step;
		od_touch(object, !task->step);
	}
	if (how == OD_SHUT_RD || kind->shutdown || od_world->live)
		return;
	od_note_closing(object, false);
	object->shut = true;
	socket->muted |= !task->step;
}
