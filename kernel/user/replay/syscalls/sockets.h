/* SPDX-License-Identifier: MIT */
/* Connections. A socket is told by its address, not by the call that made it. */
#ifndef OD_REPLAY_SYSCALLS_SOCKETS_H
#define OD_REPLAY_SYSCALLS_SOCKETS_H

#include "kernel/user/replay/base/world.h"

/* Before a socket's first datagram, makes it the recorded one that sent to that address. */
void od_pair_sender(struct od_task *task);
void od_replay_address(struct od_task *task);
void od_replay_listen(struct od_task *task);
/* getsockname and getpeername. */
void od_replay_socket_name(struct od_task *task);
/* Makes @connection the result of the current accept. */
void od_replay_shutdown(struct od_task *task);

#endif
