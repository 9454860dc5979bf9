/* SPDX-License-Identifier: MIT */
/* Unix sockets that are connected to nothing yet, or inside the replay. This is what all share. */
#ifndef OD_REPLAY_IO_UNIX_SOCKETS_H
#define OD_REPLAY_IO_UNIX_SOCKETS_H

#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/sockets.h"

/* The memory that Linux counts for a buffer with @head bytes in one block, and @paged in pages. */
__u32 od_buffer_charge(__u64 head, __u64 paged);
/* Gives @chunk, which @task sends from @socket to @receiver, all that goes with its bytes. */
void od_label_chunk(struct od_task *task, struct od_chunk *chunk, const struct od_socket *socket,
		    const struct od_socket *receiver, bool passes);
/* Whether a socket whose unread output is charged with @charge is writable. */
bool od_has_unix_room(struct od_socket *socket, __u64 charge);
/* All but whether it is writable. */
__u32 od_unix_readiness(const struct od_socket *socket);
long od_shut_down_unix(struct od_object *object, int how);
/* Tells the other end of a connection that @socket is being closed. */
void od_hang_up_unix(struct od_socket *socket);

#endif
