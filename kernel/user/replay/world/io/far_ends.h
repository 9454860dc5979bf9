/* SPDX-License-Identifier: MIT */
/*
 * Connections whose far end belongs to no task, for a mode that plays the peers itself.
 *
 * od_mode's @arrive is called when a far end gets bytes, or its peer shuts down or closes. That
 * happens in the middle of the peer's call, so it should only take note. od_object_put closes one.
 */
#ifndef OD_REPLAY_IO_FAR_ENDS_H
#define OD_REPLAY_IO_FAR_ENDS_H

#include "kernel/user/replay/base/world.h"

/* Queues a connection at the listener for @to. Returns its far end, or NULL if nobody listens. */
struct od_object *od_dial(struct od_bytes to, struct od_bytes from, __u32 id);
/* Makes the current connect succeed, and sets *@end to its far end. Returns the call's result. */
long od_connect_far(struct od_task *task, struct od_object *socket, __u32 id,
		    struct od_object **end);
/* The nonzero number that it was made with. */
__u32 od_far_id(const struct od_object *end);
/* Takes no notice of the buffers' sizes. On a datagram socket, it is one datagram. */
void od_far_write(struct od_object *end, const void *bytes, __u64 size);
/* Returns -EAGAIN if there is nothing yet, 0 at the end, or -ECONNRESET. Takes one datagram. */
long od_far_read(struct od_object *end, void *bytes, __u64 room);
/* It sends no more. */
void od_far_shutdown(struct od_object *end);

#endif
