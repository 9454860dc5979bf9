/* SPDX-License-Identifier: MIT */
/* Unix sockets of types SOCK_DGRAM and SOCK_SEQPACKET. See unix_sockets.h and datagrams.h. */
#ifndef OD_REPLAY_IO_UNIX_DATAGRAMS_H
#define OD_REPLAY_IO_UNIX_DATAGRAMS_H

#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/sockets.h"

extern const struct od_kind od_unix_datagram_kind;

/* Connects it to @other, or with NULL to nothing inside the replay. Returns 0 or an errno. */
long od_connect_unix_datagrams(struct od_socket *socket, struct od_socket *other);

#endif
