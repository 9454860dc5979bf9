/* SPDX-License-Identifier: MIT */
/*
 * Who answers a call on an object whose every end is inside a changed replay.
 *
 * Such an object carries what the changed program writes. While it is used just as recorded, the
 * recording settles what Linux leaves to chance: how much a read finds, and whether there is room.
 * Once a call on any of its ends has been added, changed or left out, it has diverged, and from
 * then on the world answers matched calls as it does added ones.
 */
#ifndef OD_REPLAY_IO_INSIDE_H
#define OD_REPLAY_IO_INSIDE_H

#include "kernel/user/replay/world/io/kinds.h"

/* Makes @object one of @kind, whose recorded input is of no more use. */
void od_enclose(struct od_object *object, const struct od_kind *kind);
/* Marks @object, which may be NULL, as diverged. */
void od_mark_diverged(struct od_object *object);
/* Likewise, and its other ends too. An object that the world does not keep is left alone. */
void od_depart(struct od_object *object);
/* Whether the recording still says how the current call on @object goes. */
bool od_follows(const struct od_task *task, const struct od_object *object);
/* Whether the current call's step failed, and the world has no say in that. */
bool od_failure_stands(const struct od_task *task, const struct od_object *object);
/*
 * Waits until @ready holds, which finds @object and @value in @task->wait. Returns 0, or the errno
 * of a call that may not wait, or no longer.
 */
long od_await(struct od_task *task, struct od_object *object, bool (*ready)(struct od_task *task),
	      __u64 value, bool writes);
/*
 * Writes by repeating @put, which takes the next piece from offset @done, or gives an errno. After
 * -EAGAIN, it waits until @ready holds.
 */
long od_write_pieces(struct od_task *task, struct od_object *object, const struct od_write *data,
		     long (*put)(struct od_task *task, struct od_object *object,
				 const struct od_write *data, __u64 done),
		     bool (*ready)(struct od_task *task));
/* Answers the current call, an ioctl, with @value, or fails it if that is negative. */
void od_give_count(struct od_call *call, long value);

#endif
