/* SPDX-License-Identifier: MIT */
/* What comes with a message besides its bytes: the sender, flags, and descriptors. */
#ifndef OD_REPLAY_IO_MESSAGES_H
#define OD_REPLAY_IO_MESSAGES_H

#include "kernel/user/replay/base/world.h"

struct od_chunk;

/* The datagram that the call receives did not fit. */
void od_note_truncation(struct od_call *call);
/* Gives a message from outside the descriptors, address and flags of @step. */
void od_receive_recorded(struct od_task *task, const struct od_step *step);
/* Gives it what came with @chunk, which may be NULL, from inside the replay, and the MSG_ @flags.
 */
void od_receive_chunk(struct od_task *task, struct od_object *object, const struct od_chunk *chunk,
		      int flags);
/* Holds the objects that the current call passes. Returns how many; @objects may be NULL. */
__u32 od_hold_passed(struct od_task *task, struct od_object **objects);

#endif
