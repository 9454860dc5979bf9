// SPDX-License-Identifier: MIT
/*
 * Gets sockets from the host.
 *
 * The explorer makes them, so that they belong to the host's network. It also binds them, and
 * connects local ones, since the sandbox has neither the right to low ports nor the host's paths.
 * It does each with the rights that the program had when it made the call.
 */
#include "kernel/user/replay/modes/live/sockets.h"
#include "kernel/abi/live.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/modes/live/actors.h"
#include "kernel/user/replay/modes/live/schedule.h"
#include "kernel/user/replay/modes/live/socket_files.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/syscalls/descriptors.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/recipes.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/rights/privileges.h"

#define SO_REUSEADDR 2
#define SO_ERROR 4
#define RETRY (10 * OD_MILLISECOND)

/* A local socket's path starts from @base, and ends at @file. Otherwise both are NULL. */
struct address {
	struct od_bytes bytes;
	struct od_node *base, *file;
};

/* Only the latest of equal calls is kept. */
static void add_line(const struct od_task *task, struct od_object *socket, const __u64 *args,
		     struct address address)
{
	struct od_bytes bytes = address.bytes;
	struct od_recipe *line = od_alloc(sizeof(*line) + bytes.size), **link = &socket->recipe;

	*line = (struct od_recipe){ NULL,
				    task->confinement->own,
				    address.base,
				    address.file,
				    task->call.number,
				    bytes.size,
				    { args[0], args[1], args[2] } };
	memcpy(line->bytes, bytes.bytes, bytes.size);
	while (*link) {
		if ((*link)->size == line->size &&
		    !memcmp(&(*link)->number, &line->number,
			    line->bytes + line->size - (char *)&line->number))
			od_drop_recipe_line(link);
		else
			link = &(*link)->next;
	}
	*link = line;
}

/* The path from @base to @node, or NULL if that is not beneath it. */
static const char *path_from(const struct od_node *base, const struct od_node *node)
{
	const char *rest = od_after(od_node_path(node), od_node_path(base));

	return base == od_root() ? od_node_path(node) : rest && *rest == '/' ? rest + 1 : NULL;
}

/* The program need not have the right to pass through what lies above its directory or its root. */
static struct address address_of(const struct od_task *task)
{
	struct address address = { .bytes = od_input(&task->call, 1) ? task->call.inputs[1]
								     : (struct od_bytes){ 0 } };
	struct od_bytes *given = &address.bytes;
	const char *bytes = given->bytes;
	char *copy;

	given->size = od_min(given->size, (__u32)OD_SOCKADDR_MAX);
	if (given->size < 3 || *(__u16 *)bytes != OD_AF_UNIX || !bytes[2])
		return address;
	copy = memset(od_room(OD_PATH_MAX), 0, OD_SOCKADDR_MAX + 1);
	given->bytes = memcpy(copy, bytes, given->size);
	address.file = od_resolve(task->place->root, task->place->cwd, copy + 2,
				  task->call.number == __NR_connect ? OD_FOLLOW | OD_FETCH : 0);
	address.base = task->place->cwd;
	if (address.file && (copy[2] == '/' || !path_from(address.base, address.file)))
		address.base = task->place->root;
	/* The host must not look up a path that leads nowhere here. It has no address this long. */
	if (!address.file || !path_from(address.base, address.file))
		given->size = OD_SOCKADDR_MAX;
	else
		given->size = 3 + od_format(copy + 2, OD_PATH_MAX - 2, "%s",
					    path_from(address.base, address.file));
	return address;
}

void od_note_socket(struct od_task *task)
{
	__u64 kept[3] = { 0 }; /* for a bind: the umask, and the serial number of its file */
	const struct od_call *call = &task->call;
	struct od_object *socket = task->objects[0];
	struct address address = { 0 };

	if (call->number == __NR_socket)
		return add_line(task, od_object_at(task, call->result), call->args, address);
	if (!socket || !socket->recipe)
		return;
	switch (call->number) {
	case __NR_setsockopt:
		if (od_input(call, 3))
			address.bytes = call->inputs[3];
		return add_line(task, socket, call->args + 1, address);
	case __NR_listen:
	case __NR_fchmod:
		return add_line(task, socket, call->args + 1, address);
	case __NR_bind:
		address = address_of(task);
		kept[0] = task->place->umask;
		kept[1] = address.file ? od_note_socket_file(address.file) : 0;
		/* Its peers know the port that the kernel chose. */
		if (socket->socket && socket->socket->local && address.bytes.size &&
		    *(__u8 *)address.bytes.bytes != OD_AF_UNIX)
			address.bytes = od_address_of(socket->socket->local);
		return add_line(task, socket, kept, address);
	case __NR_connect:
		if (!(socket->flags & OD_OBJECT_DATAGRAM))
			return od_forget_recipe(socket);
		return add_line(task, socket, kept, address_of(task));
	}
}

static int open_socket(int domain, int type, int protocol)
{
	struct od_socket_request request = { domain, type & OD_SOCK_TYPE_MASK, protocol };
	int fd, error;

	od_send_message(OD_MSG_SOCKET, 0, &request, sizeof(request));
	error = od_receive_reply(&fd).value;
	return error ? -error : fd < 0 ? -EMFILE : fd;
}

static long give_address(int fd, __u32 number, struct od_bytes address)
{
	struct {
		struct od_cmsghdr header;
		int fd;
	} attachment = { { sizeof(attachment.header) + sizeof(fd), OD_SOL_SOCKET, OD_SCM_RIGHTS },
			 fd };
	struct od_message header = { .type = number == __NR_bind ? OD_MSG_BIND : OD_MSG_CONNECT };
	struct iovec parts[] = { { &header, sizeof(header) }, { address.bytes, address.size } };
	struct od_msghdr message = { .vectors = parts,
				     .vector_count = od_count(parts),
				     .control = &attachment,
				     .control_size = sizeof(attachment) };
	long sent;

	if (number == __NR_connect && address.size && *(__u8 *)address.bytes != OD_AF_UNIX)
		return od_sys(connect, fd, address.bytes, address.size);
	sent = od_sys(sendmsg, OD_FD_CONTROL, &message);
	return sent < 0 ? sent : -(long)od_receive_reply(NULL).value;
}

/* Returns the descriptor, or a negative errno. An option or a peer that is gone is no failure. */
static int follow(const struct od_recipe *line)
{
	static const int on = 1;
	int fd, error = 0;

	od_act_as(line->as, 0, NULL);
	fd = open_socket(line->args[0], line->args[1], line->args[2]);
	/* The recorded server's connections may linger. */
	if ((line->args[1] & OD_SOCK_TYPE_MASK) == OD_SOCK_STREAM)
		od_sys(setsockopt, fd, OD_SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	while (fd >= 0 && !error && (line = line->next)) {
		struct od_bytes bytes = { (void *)line->bytes, line->size };

		if (line->number == __NR_bind || line->number == __NR_connect)
			od_act_as(line->as, line->args[0], line->base);
		if (line->number == __NR_setsockopt)
			od_sys(setsockopt, fd, line->args[0], line->args[1], line->bytes,
			       line->size);
		else if (line->number == __NR_connect)
			give_address(fd, line->number, bytes);
		else if (line->number == __NR_listen)
			error = od_sys(listen, fd, line->args[0]);
		else if (line->number == __NR_fchmod)
			od_sys(fchmod, fd, line->args[0]);
		else if (!(error = give_address(fd, line->number, bytes)) && line->file)
			od_publish_socket_file(line->file, line->as, line->args[0]);
	}
	return error ?: fd;
}

void od_revive_socket(struct od_object *socket)
{
	const struct od_recipe *bound = socket->recipe;
	const char *name;
	int fd;

	while (bound && bound->number != __NR_bind)
		bound = bound->next;
	/* Nobody could reach it any more, so it only waits. */
	if (bound && bound->file && od_is_socket_file_gone(bound->file, bound->args[1]))
		return;
	fd = socket->recipe ? follow(socket->recipe) : -ENOTCONN;
	name = !bound	     ? NULL
	       : bound->file ? od_node_path(bound->file)
			     : od_address_name(bound->bytes, bound->size);
	if (name)
		od_send_message(OD_MSG_BOUND, -od_min(fd, 0), name, strlen(name));
	/* The explorer ends the replay, and the program must not run meanwhile. */
	if (name && fd < 0)
		od_receive_reply(NULL);
	if (!socket->recipe && !socket->addressed)
		od_guess("the inherited socket %s could not be opened again, and reads as closed",
			 od_object_name(socket));
	if (fd >= 0)
		od_host_attach(socket, fd);
	else
		socket->severed = true;
	od_forget_recipe(socket);
}

void od_host_socket(struct od_task *task)
{
	struct od_call *call = &task->call;
	int fd;

	od_act_as(task->confinement->own, 0, NULL);
	fd = call->result = open_socket(call->args[0], call->args[1], call->args[2]);
	if (fd < 0)
		return;
	od_replay_create(task);
	if (call->result < 0)
		od_sys(close, fd);
	else
		od_host_attach(od_object_at(task, call->result), fd);
}

static long give_own_address(struct od_task *task, struct od_object *socket, struct address address)
{
	if (task->call.number == __NR_bind || od_port_of(&task->call) < 0)
		od_act_as(task->confinement->own, task->place->umask, address.base);
	return give_address(socket->real, task->call.number, address.bytes);
}

/* Finishes a blocking connect, which the host has begun or put off with @result. */
static long await_connection(struct od_task *task, struct od_object *socket, struct address address,
			     long result)
{
	int error = 0, size = sizeof(error);

	/* No event tells that a local listener's queue has room again. */
	while (result == -EAGAIN) {
		struct od_wait wait = { .deadline = od_world->now + RETRY, .what = "a listener" };

		if (od_wait_for(task, wait) == OD_WAKE_SIGNAL)
			return OD_RESTART;
		result = give_own_address(task, socket, address);
	}
	socket->stale = true;
	if (result != -EINPROGRESS && result != -EALREADY)
		return result;
	if (od_host_await(task, socket, POLLOUT, OD_NEVER) != OD_WAKE_READY)
		return OD_RESTART;
	return od_sys(getsockopt, socket->real, OD_SOL_SOCKET, SO_ERROR, &error, &size) ?: -error;
}

void od_host_address(struct od_task *task)
{
	struct od_object *socket = task->objects[0];
	struct address address = address_of(task);
	struct od_call *call = &task->call;

	call->result = give_own_address(task, socket, address);
	socket->stale = true;
	if (call->number == __NR_bind && !call->result && address.file) {
		od_note_socket_file(address.file);
		od_publish_socket_file(address.file, task->confinement->own, task->place->umask);
	} else if (call->number == __NR_connect && !od_is_nonblocking(task, socket)) {
		socket->users++;
		call->result = await_connection(task, socket, address, call->result);
		od_object_put(socket);
	}
}
