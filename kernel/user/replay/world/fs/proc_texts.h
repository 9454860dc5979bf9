/* SPDX-License-Identifier: MIT */
/*
 * The files in /proc that tell of one task. Each is the sandbox's own, with what the replay keeps
 * in place of the replayer's ids and settings.
 */
#ifndef OD_REPLAY_FS_PROC_TEXTS_H
#define OD_REPLAY_FS_PROC_TEXTS_H

#include "kernel/user/replay/base/world.h"

/* Returns a descriptor, a negative errno, or 0 for another @name. A zombie's @task is NULL. */
int od_open_proc_text(const struct od_process *process, const struct od_task *task,
		      const char *name);

#endif
