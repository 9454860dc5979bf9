// SPDX-License-Identifier: MIT
/* Connections. A socket is told by its address, not by the call that made it. */
#include "kernel/core/key.h"
#include "kernel/user/replay/live.h"

const char *od_address_name(const void *bytes, __u64 size)
{
	const __u8 *address = bytes;
	char *text = od_room(OD_SOCKADDR_MAX + 8), path[OD_SOCKADDR_MAX] = "";
	int family = size >= 2 ? address[0] : 0;
	__u64 at;

	if (family == OD_AF_INET && size >= 8) {
		od_format(text, OD_SOCKADDR_MAX, "%u.%u.%u.%u:%u", address[4], address[5],
			  address[6], address[7], address[2] << 8 | address[3]);
	} else if (family == OD_AF_INET6 && size >= 24) {
		at = 0;
		for (int i = 8; i < 24; i += 2)
			at += od_format(text + at, OD_SOCKADDR_MAX - at, "%s%x", at ? ":" : "[",
					address[i] << 8 | address[i + 1]);
		od_format(text + at, OD_SOCKADDR_MAX - at, "]:%u", address[2] << 8 | address[3]);
	} else if (family == OD_AF_UNIX && size > 2) {
		memcpy(path, address + 2, od_min(size - 2, sizeof(path) - 1));
		od_format(text, OD_SOCKADDR_MAX, "%s%s", *path ? "" : "@", path + !*path);
	} else {
		return "a new socket";
	}
	return text;
}

const char *od_destination_name(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	int arg = od_find_arg(call->row, OD_ARG_SOCKADDR, 0);

	if (call->message && call->message->name)
		return od_address_name(call->message->name, call->message->name_size);
	return arg >= 0 && od_input(call, arg)
		       ? od_address_name(call->inputs[arg].bytes, call->inputs[arg].size)
		       : od_address_name(NULL, 0);
}

/* Makes the task's descriptors for @old refer to @new. */
static void become(struct od_task *task, struct od_object *old, struct od_object *new)
{
	if (old == new)
		return;
	new->descriptor = old->descriptor;
	new->flags |= old->flags &OD_OBJECT_DATAGRAM;
	new->opened = true;
	new->shut = false;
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

/* A deleted step that gave a socket this address, if that socket is still to be had. */
static const struct od_step *find_unused(const struct od_task *task)
{
	const struct od_plan_key *key = od_find_key(task->key);

	for (__u32 at = key ? key->first : 0; at && at <= key->last; at = od_step_at(at)->next) {
		const struct od_step *step = od_step_at(at);

		if (step->key == task->key && step->object && !od_object(step->object)->addressed &&
		    (!od_object(step->object)->users ||
		     od_object(step->object) == task->objects[0]))
			return step;
	}
	return NULL;
}

static void answer_unrecorded(struct od_task *task, struct od_object *socket)
{
	const struct od_step *like = od_like_step(task);
	bool binds = task->call.row->family == OD_BIND;

	/* It must not get the input of the socket that it was matched with. */
	if (socket->number && !socket->addressed)
		become(task, socket, od_object_new(OD_OBJECT_SOCKET));
	socket = task->objects[0];
	if (like && od_result_of(like) < 0 && od_result_of(like) != -EINPROGRESS) {
		task->call.result = od_result_of(like);
	} else if (binds) {
		od_guess("nothing came to %s, where the recording does not listen",
			 od_destination_name(task));
		task->call.result = 0;
	} else if (socket->flags & OD_OBJECT_DATAGRAM) {
		od_guess("%s, which the recording does not reach, never answered",
			 od_destination_name(task));
		od_new_output(socket, od_destination_name(task));
		task->call.result = 0;
	} else {
		od_guess("a new connection to %s was refused", od_destination_name(task));
		task->call.result = -ECONNREFUSED;
	}
}

void od_replay_address(struct od_task *task)
{
	struct od_object *socket = task->objects[0];
	const struct od_step *step = task->step ?: socket ? find_unused(task) : NULL;
	const struct od_item *local = od_item_of(step, OD_ITEM_LOCAL, 0);
	struct od_call *call = &task->call;

	call->result = step ? od_result_of(step) : -EBADF;
	if (!socket || !od_mutated())
		return;
	if (!step)
		return answer_unrecorded(task, socket);
	if (step->object && !socket->addressed && !od_object(step->object)->users)
		become(task, socket, od_object(step->object));
	socket = task->objects[0];
	socket->addressed = true;
	socket->local = local ?: socket->local;
	if (call->row->family == OD_CONNECT)
		socket->remote = od_item_of(step, OD_ITEM_INPUT, 1);
	if (call->result == -EINPROGRESS && !od_is_nonblocking(task, socket))
		call->result = 0;
	if (local)
		od_draft_item(&task->draft, OD_ITEM_LOCAL, 0, od_item_data(local), local->size);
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

static void accept_from(struct od_task *task, const struct od_step *step)
{
	const struct od_item *peer = od_item_of(step, OD_ITEM_PEER, 0);
	struct od_call *call = &task->call;
	struct od_object *connection;

	od_answer_from(task, step);
	if (call->result < 0)
		return;
	if (od_mutated() && peer) {
		od_answer(call, OD_SLOT_ADDRESS, od_item_data(peer), peer->size);
		od_answer(call, OD_SLOT_ADDRESS_SIZE, &peer->size, sizeof(peer->size));
		od_draft_item(&task->draft, OD_ITEM_PEER, 0, od_item_data(peer), peer->size);
	}
	connection = od_linked_object(step, 0, OD_OBJECT_SOCKET);
	connection->severed = od_world->live;
	connection->local = task->objects[0] ? task->objects[0]->local : NULL;
	connection->remote = peer;
	od_install_accepted(task, connection, call->result);
}

void od_replay_accept(struct od_task *task)
{
	struct od_object *listener = task->objects[0];
	const struct od_step *step = task->step;

	if (step && (!od_mutated() || !listener ||
		     (!(step->flags & OD_STEP_INPUT) &&
		      (od_result_of(step) != -EAGAIN || od_is_nonblocking(task, listener)))))
		return accept_from(task, step);
	task->call.result = listener ? od_await_input(task, listener) : -EBADF;
	if (task->call.result)
		return;
	if (!listener->input) {
		task->call.result = -EINVAL;
		return;
	}
	accept_from(task, od_step_at(listener->input));
	od_next_input(task, listener);
}

void od_replay_shutdown(struct od_task *task)
{
	struct od_object *socket = task->objects[0];

	task->call.result = task->step ? od_result_of(task->step) : socket ? 0 : -EBADF;
	if (task->call.result || !socket)
		return;
	if (task->call.args[1] != OD_SHUT_WR) {
		socket->drained = true;
		od_touch(socket, !task->step);
	}
	if (!socket->peer || task->call.args[1] == OD_SHUT_RD)
		return;
	socket->shut = true;
	od_touch(socket->peer, !task->step || socket->peer->deviant);
}
