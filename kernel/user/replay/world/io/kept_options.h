/* SPDX-License-Identifier: MIT */
/* The options that a changed program has set on each socket, and what follows from them. */
#ifndef OD_REPLAY_IO_KEPT_OPTIONS_H
#define OD_REPLAY_IO_KEPT_OPTIONS_H

#include "kernel/user/replay/base/world.h"

#define OD_OPTION(level, name) ((__u32)(level) << 16 | (__u16)(name))
#define OD_SOCKET_OPTION(name) OD_OPTION(OD_SOL_SOCKET, name)

struct od_socket;

struct od_option {
	struct od_option *next;
	__u32 name;
	__u32 size; /* 0 if only the recorded program set it */
	bool altered;
	char value[] __attribute__((aligned(8)));
};

/* @socket may be NULL. */
struct od_option *od_find_option(const struct od_socket *socket, __u32 name);
void od_keep_option(struct od_socket *socket, __u32 name, const void *value, __u32 size,
		    bool altered);
bool od_is_zero(const char *bytes, __u64 size);
void od_inherit_options(struct od_socket *connection, const struct od_socket *listener);
void od_drop_options(struct od_socket *socket);
/* A step that would have set an option of @object was deleted. */
void od_miss_option(struct od_object *object, const struct od_step *step);
/* A real socket in the sandbox, of the same kind and with the same options, or a negative errno. */
int od_open_twin(const struct od_socket *socket);
/* After how many nanoseconds a blocking read or write gives up, or OD_NEVER. */
__u64 od_socket_timeout(const struct od_object *object, bool sends);
bool od_is_ipv6_only(const struct od_socket *socket);
/* Whether @object, which may be anything, is a Unix socket with SO_PASSCRED. */
bool od_takes_credentials(const struct od_object *object);
/* SO_RCVLOWAT. */
__u64 od_low_water(const struct od_socket *socket);
bool od_resets_at_close(const struct od_socket *socket);
/* Whether the change has set TCP_CORK, or left it set. */
bool od_is_newly_corked(const struct od_socket *socket);
/* Whether the program has set SO_SNDBUF, or else SO_RCVBUF, and what Linux makes of that. */
bool od_has_buffer_size(const struct od_socket *socket, bool sends);
__u64 od_buffer_size(struct od_socket *socket, bool sends);

#endif
