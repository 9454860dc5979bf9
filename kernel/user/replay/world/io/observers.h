/* SPDX-License-Identifier: MIT */
/*
 * What timerfds, signalfds, pidfds and inotify descriptors have in common.
 *
 * Each tells of something that the replay keeps, and so has input of its own. One that the recorded
 * program had also has recorded input, which comes first.
 */
#ifndef OD_REPLAY_IO_OBSERVERS_H
#define OD_REPLAY_IO_OBSERVERS_H

#include "kernel/user/replay/base/world.h"

struct od_write;

/*
 * Waits as the current call would. Returns true if the object's own input is to answer it.
 * Otherwise the call has its result.
 */
bool od_await_own_input(struct od_task *task, struct od_object *object);
/* A recorded read that failed was only given too little room, and is no input. */
void od_skip_refusals(struct od_object *object);
/* A copy of the recorded bytes that the current call got, to be edited and given again. */
void *od_copy_received(struct od_call *call);
/* These two are operations for such a kind. */
long od_write_observer(struct od_task *task, struct od_object *object, const struct od_write *data);
__u32 od_observer_readiness(struct od_object *object);

#endif
