// SPDX-License-Identifier: MIT
/*
 * Gets sockets from the host.
 *
 * The explorer makes them, so that they belong to the host's network. It also binds them, and
 * connects local ones, since the sandbox has neither the right to low ports nor the host's paths.
 */
#include "kernel/user/replay/live.h"

#define SO_REUSEADDR 2
#define SO_ERROR 4
#define RETRY (10 * OD_MILLISECOND)

/* One call that set a socket up: socket, setsockopt, bind, connect or listen. */
struct od_recipe {
	struct od_recipe *next;
	__u32 number;
	__u32 size;
	int args[3];
	char bytes[];
};

static void free_line(struct od_recipe **link)
{
	struct od_recipe *line = *link;

	*link = line->next;
	od_free(line, sizeof(*line) + line->size);
}

void od_forget_recipe(struct od_object *socket)
{
	while (socket->recipe)
		free_line(&socket->recipe);
}

/* Only the latest of equal calls is kept. */
static void add_line(struct od_object *socket, __u32 number, const __u64 *args,
		     struct od_bytes bytes)
{
	struct od_recipe *line = od_alloc(sizeof(*line) + bytes.size), **link = &socket->recipe;

	*line = (struct od_recipe){ NULL, number, bytes.size, { args[0], args[1], args[2] } };
	memcpy(line->bytes, bytes.bytes, bytes.size);
	while (*link) {
		if ((*link)->size == line->size &&
		    !memcmp(&(*link)->number, &line->number,
			    line->bytes + line->size - (char *)&line->number))
			free_line(link);
		else
			link = &(*link)->next;
	}
	*link = line;
}

/* The address in the current call, with a local socket's path made absolute. */
static struct od_bytes address_of(const struct od_task *task)
{
	struct od_bytes given =
		od_input(&task->call, 1) ? task->call.inputs[1] : (struct od_bytes){ 0 };
	const char *bytes = given.bytes;
	const struct od_node *node;
	char *address;

	given.size = od_min(given.size, (__u32)OD_SOCKADDR_MAX);
	if (given.size < 3 || *(__u16 *)bytes != OD_AF_UNIX || !bytes[2])
		return given;
	address = memset(od_room(OD_PATH_MAX), 0, OD_SOCKADDR_MAX + 1);
	memcpy(address, bytes, given.size);
	node = od_resolve(task->place->root, task->place->cwd, address + 2, 0);
	if (node)
		given.size = 3 + od_format(address + 2, OD_PATH_MAX - 2, "%s", od_node_path(node));
	return (struct od_bytes){ address, given.size };
}

void od_note_socket(struct od_task *task)
{
	static const __u64 none[3];
	const struct od_call *call = &task->call;
	struct od_object *socket = task->objects[0];
	struct od_bytes bytes = { 0 };

	if (call->number == __NR_socket)
		return add_line(od_object_at(task, call->result), __NR_socket, call->args, bytes);
	if (!socket || !socket->recipe)
		return;
	switch (call->number) {
	case __NR_setsockopt:
		return add_line(socket, call->number, call->args + 1,
				od_input(call, 3) ? call->inputs[3] : bytes);
	case __NR_listen:
		return add_line(socket, call->number, call->args + 1, bytes);
	case __NR_bind:
		bytes = address_of(task);
		/* Its peers know the port that the kernel chose. */
		if (socket->local && bytes.size && *(__u8 *)bytes.bytes != OD_AF_UNIX)
			bytes = (struct od_bytes){ (void *)od_item_data(socket->local),
						   socket->local->size };
		return add_line(socket, call->number, none, bytes);
	case __NR_connect:
		if (!(socket->flags & OD_OBJECT_DATAGRAM))
			return od_forget_recipe(socket);
		return add_line(socket, call->number, none, address_of(task));
	}
}

static int open_socket(int domain, int type, int protocol)
{
	const int args[] = { domain, type & OD_SOCK_TYPE_MASK, protocol };
	int fd, error;

	od_say(OD_SAY_SOCKET, 0, args, sizeof(args));
	error = od_hear(&fd).value;
	return error ? -error : fd < 0 ? -EMFILE : fd;
}

static long give_address(int fd, __u32 number, struct od_bytes address)
{
	struct {
		struct od_cmsghdr header;
		int fd;
	} attachment = { { sizeof(attachment.header) + sizeof(fd), OD_SOL_SOCKET, OD_SCM_RIGHTS },
			 fd };
	struct od_message header = { .type = number == __NR_bind ? OD_SAY_BIND : OD_SAY_CONNECT };
	struct iovec parts[] = { { &header, sizeof(header) }, { address.bytes, address.size } };
	struct od_msghdr message = { .vectors = parts,
				     .vector_count = od_count(parts),
				     .control = &attachment,
				     .control_size = sizeof(attachment) };
	long sent;

	if (number == __NR_connect && address.size && *(__u8 *)address.bytes != OD_AF_UNIX)
		return od_sys(connect, fd, address.bytes, address.size);
	sent = od_sys(sendmsg, OD_FD_CONTROL, &message);
	return sent < 0 ? sent : -(long)od_hear(NULL).value;
}

/* The socket's file is the host's. The program gets one too, to look at, chmod and unlink. */
static void make_file(struct od_bytes address)
{
	const char *bytes = address.bytes;
	struct od_node *node;

	if (address.size < 3 || *(__u16 *)bytes != OD_AF_UNIX || bytes[2] != '/')
		return;
	node = od_resolve(od_root(), od_root(), bytes + 2, 0);
	if (!node || od_sys(mknod, od_node_path(node), S_IFSOCK | 0777, 0))
		return;
	node->written = true;
	od_node_changed(node, false);
}

/* Returns the descriptor, or a negative errno. An option or a peer that is gone is no failure. */
static int follow(const struct od_recipe *line)
{
	static const int on = 1;
	int fd = open_socket(line->args[0], line->args[1], line->args[2]), error = 0;

	/* The recorded server's connections may linger. */
	if ((line->args[1] & OD_SOCK_TYPE_MASK) == OD_SOCK_STREAM)
		od_sys(setsockopt, fd, OD_SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	while (fd >= 0 && !error && (line = line->next)) {
		struct od_bytes bytes = { (void *)line->bytes, line->size };

		if (line->number == __NR_setsockopt)
			od_sys(setsockopt, fd, line->args[0], line->args[1], line->bytes,
			       line->size);
		else if (line->number == __NR_connect)
			give_address(fd, line->number, bytes);
		else if (line->number == __NR_bind)
			error = give_address(fd, line->number, bytes);
		else
			error = od_sys(listen, fd, line->args[0]);
	}
	return error ?: fd;
}

void od_revive_socket(struct od_object *socket)
{
	const struct od_recipe *bound = socket->recipe;
	int fd = socket->recipe ? follow(socket->recipe) : -ENOTCONN;
	const char *name;

	while (bound && bound->number != __NR_bind)
		bound = bound->next;
	name = bound ? od_address_name(bound->bytes, bound->size) : NULL;
	if (name)
		od_say(OD_SAY_BOUND, -od_min(fd, 0), name, strlen(name));
	if (!socket->recipe && !socket->addressed)
		od_guess("the inherited socket %s could not be opened again, and reads as closed",
			 od_object_name(socket));
	if (bound && fd >= 0)
		make_file((struct od_bytes){ (void *)bound->bytes, bound->size });
	if (fd >= 0)
		od_host_attach(socket, fd);
	else
		socket->severed = true;
	od_forget_recipe(socket);
}

void od_host_socket(struct od_task *task)
{
	struct od_call *call = &task->call;
	int fd = call->result = open_socket(call->args[0], call->args[1], call->args[2]);

	if (fd < 0)
		return;
	od_replay_create(task);
	if (call->result < 0)
		od_sys(close, fd);
	else
		od_host_attach(od_object_at(task, call->result), fd);
}

/* Finishes a blocking connect, which the host has begun or put off with @result. */
static long await_connection(struct od_task *task, struct od_object *socket,
			     struct od_bytes address, long result)
{
	int error = 0, size = sizeof(error);

	/* No event tells that a local listener's queue has room again. */
	while (result == -EAGAIN) {
		struct od_wait wait = { .deadline = od_world->now + RETRY, .what = "a listener" };

		if (od_wait_for(task, wait) == OD_WAKE_SIGNAL)
			return OD_RESTART;
		result = give_address(socket->real, __NR_connect, address);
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
	struct od_bytes address = address_of(task);
	struct od_call *call = &task->call;

	call->result = give_address(socket->real, call->number, address);
	socket->stale = true;
	if (call->number == __NR_bind && !call->result) {
		od_use_umask(task);
		make_file(address);
	} else if (call->number == __NR_connect && !od_is_nonblocking(task, socket)) {
		socket->users++;
		call->result = await_connection(task, socket, address, call->result);
		od_object_put(socket);
	}
}
