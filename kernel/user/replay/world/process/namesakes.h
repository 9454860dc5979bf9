/* SPDX-License-Identifier: MIT */
/*
 * A build tool starts its jobs from whichever thread is free, so under a change a process may get
 * no log, or another job's. It then draws the randomness of its namesake: the recorded process
 * that ran the same command. With no namesake and the log of another program, it is a stranger, and
 * leaves that log's randomness for its owner.
 */
#ifndef OD_REPLAY_PROCESS_NAMESAKES_H
#define OD_REPLAY_PROCESS_NAMESAKES_H

#include "kernel/user/replay/base/world.h"

/* Whether the process's parent may start its children in any order. */
bool od_may_mix_up_jobs(const struct od_process *process);
/*
 * The recorded exec that the task's current one may take its randomness from, or NULL.
 * @is_same says whether a step ran @command.
 */
const struct od_step *od_find_namesake(const struct od_task *task,
				       bool (*is_same)(const struct od_step *, const void *),
				       const void *command);
/* The next draw of the process's namesake, if it is like the current call; or NULL. */
const struct od_step *od_namesake_draw(struct od_task *task);

#endif
