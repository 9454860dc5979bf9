/* SPDX-License-Identifier: MIT */
/* A changed program's socket options. */
#ifndef OD_REPLAY_IO_SOCKET_OPTIONS_H
#define OD_REPLAY_IO_SOCKET_OPTIONS_H

#include "kernel/user/replay/base/world.h"

struct od_socket;

void od_inherit_options(struct od_socket *connection, const struct od_socket *listener);
void od_drop_options(struct od_socket *socket);
/* A step that would have set an option of @object was deleted. */
void od_miss_option(struct od_object *object, const struct od_step *step);
/* A real socket in the sandbox, of the same kind and with the same options, or a negative errno. */
int od_open_twin(const struct od_socket *socket);
/* Whether the setsockopt @call changes what peers or the program see, in a way not modelled. */
bool od_is_telling_option(const struct od_call *call);
/* After how many nanoseconds a blocking read or write gives up, or OD_NEVER. */
__u64 od_socket_timeout(const struct od_object *object, bool sends);
bool od_is_ipv6_only(const struct od_socket *socket);
void od_set_option(struct od_task *task);
void od_get_option(struct od_task *task);

#endif
