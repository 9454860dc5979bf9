// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <asm/socket.h>

#define IPPROTO_IPV6 41
#define IPV6_V6ONLY 26
#define TCP_CORK 3
/* The default of net.core.rmem_default and wmem_default. */
#define USUAL_BUFFER 212992

struct od_option *od_find_option(const struct od_socket *socket, __u32 name)
{
	struct od_option *option = socket ? socket->options : NULL;

	while (option && option->name != name)
		option = option->next;
	return option;
}

void od_keep_option(struct od_socket *socket, __u32 name, const void *value, __u32 size,
		    bool altered)
{
	struct od_option *option = od_alloc(sizeof(*option) + size), **link = &socket->options,
			 *old;

	*option = (struct od_option){ NULL, name, size, altered };
	memcpy(option->value, value, size);
	while (*link && (*link)->name != name)
		link = &(*link)->next;
	old = *link;
	*link = option;
	socket->buffer_sizes[0] = socket->buffer_sizes[1] = 0;
	if (!old)
		return;
	option->next = old->next;
	od_free(old, sizeof(*old) + old->size);
}

/* A Unix connection begins with the default buffers and timeouts. */
void od_inherit_options(struct od_socket *connection, const struct od_socket *listener)
{
	for (const struct od_option *option = listener->options; option; option = option->next)
		if (listener->domain != OD_AF_UNIX || option->name == OD_SOCKET_OPTION(SO_PASSCRED))
			od_keep_option(connection, option->name, option->value, option->size,
				       option->altered);
}

void od_drop_options(struct od_socket *socket)
{
	for (struct od_option *option; (option = socket->options);) {
		socket->options = option->next;
		od_free(option, sizeof(*option) + option->size);
	}
}

void od_miss_option(struct od_object *object, const struct od_step *step)
{
	__u32 name = OD_OPTION(od_arg_of(step, 1), od_arg_of(step, 2));
	struct od_option *option = od_find_option(object->socket, name);

	if (option)
		option->altered = true;
	else
		od_keep_option(object->socket, name, "", 0, true);
}

int od_open_twin(const struct od_socket *socket)
{
	int fd = od_sys(socket, socket->domain, socket->type | O_NONBLOCK, socket->protocol);

	for (const struct od_option *option = socket->options; option; option = option->next)
		if (option->size)
			od_sys(setsockopt, fd, option->name >> 16, (__u16)option->name,
			       option->value, option->size);
	return fd;
}

bool od_is_zero(const char *bytes, __u64 size)
{
	while (size && !bytes[size - 1])
		size--;
	return !size;
}

__u64 od_socket_timeout(const struct od_object *object, bool sends)
{
	const struct od_option *option =
		od_find_option(object->socket,
			       OD_SOCKET_OPTION(sends ? SO_SNDTIMEO_OLD : SO_RCVTIMEO_OLD))
			?: od_find_option(
				   object->socket,
				   OD_SOCKET_OPTION(sends ? SO_SNDTIMEO_NEW : SO_RCVTIMEO_NEW));
	const __u64 *time =
		option && option->size >= 2 * sizeof(*time) ? (void *)option->value : NULL;

	if (!time || (!time[0] && !time[1]))
		return OD_NEVER;
	return od_min(time[0], 1ul << 32) * OD_SECOND + time[1] * OD_MICROSECOND;
}

bool od_is_ipv6_only(const struct od_socket *socket)
{
	const struct od_option *option =
		od_find_option(socket, OD_OPTION(IPPROTO_IPV6, IPV6_V6ONLY));

	return option && !od_is_zero(option->value, option->size);
}

static int value_of(const struct od_socket *socket, __u32 name, int word)
{
	const struct od_option *option = od_find_option(socket, name);

	return option && option->size >= (word + 1) * sizeof(int)
		       ? ((const int *)option->value)[word]
		       : 0;
}

bool od_takes_credentials(const struct od_object *object)
{
	return object && object->socket && object->socket->domain == OD_AF_UNIX &&
	       value_of(object->socket, OD_SOCKET_OPTION(SO_PASSCRED), 0);
}

__u64 od_low_water(const struct od_socket *socket)
{
	return od_min((__u32)value_of(socket, OD_SOCKET_OPTION(SO_RCVLOWAT), 0), ~0u >> 1) ?: 1;
}

bool od_resets_at_close(const struct od_socket *socket)
{
	return value_of(socket, OD_SOCKET_OPTION(SO_LINGER), 0) &&
	       !value_of(socket, OD_SOCKET_OPTION(SO_LINGER), 1);
}

bool od_is_newly_corked(const struct od_socket *socket)
{
	const struct od_option *option = od_find_option(socket, OD_OPTION(OD_SOL_TCP, TCP_CORK));

	return option && option->altered && !od_is_zero(option->value, option->size);
}

bool od_has_buffer_size(const struct od_socket *socket, bool sends)
{
	return od_find_option(socket, OD_SOCKET_OPTION(sends ? SO_SNDBUF : SO_RCVBUF));
}

__u64 od_buffer_size(struct od_socket *socket, bool sends)
{
	__u32 *known = &socket->buffer_sizes[sends], size = sizeof(*known);
	int fd;

	if (*known)
		return *known;
	*known = USUAL_BUFFER;
	if (!od_has_buffer_size(socket, sends))
		return *known;
	fd = od_open_twin(socket);
	od_sys(getsockopt, fd, OD_SOL_SOCKET, sends ? SO_SNDBUF : SO_RCVBUF, known, &size);
	od_sys(close, fd);
	return *known;
}
