/* SPDX-License-Identifier: MIT */
/* TCP sockets that are connected to nothing yet, or inside the replay. Segments take no time. */
#ifndef OD_REPLAY_IO_TCP_H
#define OD_REPLAY_IO_TCP_H

#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/sockets.h"

extern const struct od_kind od_tcp_kind;

/* A reset comes to @socket, which may be NULL. */
void od_reset_tcp(struct od_socket *socket);
/* Tells how the last connect went. Returns 0 or a negative errno, such as -EALREADY. */
long od_finish_connecting(struct od_socket *socket);
/* Makes it a socket that may connect anew. */
void od_disconnect_tcp(struct od_object *object);

#endif
