/* SPDX-License-Identifier: MIT */
/*
 * Sockets that take datagrams from anywhere, inside the replay or outside it.
 *
 * If all that the recorded socket got came from recorded tasks, it gets what the changed ones
 * send. Until it diverges, its reads are still answered from the recording, and each drops its
 * datagram. A socket that also heard from the outside gets its recorded input, and what is added.
 *
 * A recorded socket's datagrams are its output, wherever they go.
 */
#ifndef OD_REPLAY_IO_DATAGRAMS_H
#define OD_REPLAY_IO_DATAGRAMS_H

#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/sockets.h"

/* Whether the datagram that the current call sends to @receiver is to be queued there. */
bool od_is_queued_at(const struct od_task *task, struct od_socket *receiver);
/* Accounts for a datagram that has been sent. It @leaves if no socket of the replay could get it.
 */
void od_note_datagram(struct od_task *task, struct od_object *object, const struct od_write *data,
		      bool leaves);

/* Operations. */
void od_read_datagram(struct od_task *task, struct od_object *object);
bool od_has_datagram(const struct od_object *object);
long od_first_datagram_size(const struct od_object *object);
bool od_hears_only_inside(const struct od_object *object);
void od_depart_datagrams(struct od_object *object);

#endif
