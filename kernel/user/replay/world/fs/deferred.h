/* SPDX-License-Identifier: MIT */
/*
 * Writes to files that a task has made ahead of the order. Each is carried out just before the
 * first later step that is taken at the head, so the sandbox changes in the recorded order.
 */
#ifndef OD_REPLAY_FS_DEFERRED_H
#define OD_REPLAY_FS_DEFERRED_H

#include "kernel/user/replay/base/world.h"

bool od_can_defer(const struct od_object *file, __u64 size);
/* If the current call is early, keeps a copy of its write for later, and returns true. */
bool od_defer_write(const struct od_task *task, struct od_object *file, const char *bytes,
		    __u64 size, __u64 offset);
/* Carries out the writes that come before @step, which is at the head. */
void od_write_deferred(const struct od_step *step);

#endif
