/* SPDX-License-Identifier: MIT */
/*
 * What a deleted step would have changed is no longer as the recording has it. To find that, this
 * follows the opens and working directories of deleted steps too.
 */
#ifndef OD_REPLAY_FS_DELETED_H
#define OD_REPLAY_FS_DELETED_H

#include "kernel/user/replay/base/world.h"

/* A step on files was deleted, or failed this time. @task is NULL if its task never started. */
void od_taint_deleted(struct od_task *task, const struct od_step *step);
/* The task is about to be freed. */
void od_leave_place(const struct od_task *task);

#endif
