/* SPDX-License-Identifier: MIT */
/* UDP sockets. See datagrams.h. */
#ifndef OD_REPLAY_IO_UDP_H
#define OD_REPLAY_IO_UDP_H

#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/sockets.h"

extern const struct od_kind od_udp_kind;

/* Carries out a connect to AF_UNSPEC. */
void od_disconnect_udp(struct od_socket *socket);

#endif
