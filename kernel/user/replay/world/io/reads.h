/* SPDX-License-Identifier: MIT */
/* Reads from the kinds that hold what was written inside the replay: see od_kind's @held. */
#ifndef OD_REPLAY_IO_READS_H
#define OD_REPLAY_IO_READS_H

#include "kernel/user/replay/base/world.h"

/* Carries out the current call on a stream of bytes. */
void od_read_bytes(struct od_task *task, struct od_object *object);
/* Likewise, where each read takes one datagram. The first is there. */
void od_take_datagram(struct od_task *task, struct od_object *object);
/* Makes the datagram that @step read the first, and returns how many it passed; or -1. */
int od_find_datagram(struct od_object *object, const struct od_step *step);
/* Waits for bytes, the end or an error. Returns 0 or an errno. */
long od_await_bytes(struct od_task *task, struct od_object *object, __u64 least);
long od_count_held(const struct od_object *object);
/* Whether something has been written to @object, which is inside the replay, and not read. */
bool od_holds_input(struct od_object *object);

#endif
