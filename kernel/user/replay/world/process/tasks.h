/* SPDX-License-Identifier: MIT */
/* The list of threads and processes, and how each ends. */
#ifndef OD_REPLAY_PROCESS_TASKS_H
#define OD_REPLAY_PROCESS_TASKS_H

#include "kernel/user/replay/base/world.h"

/* Those that have not been waited for, oldest first. */
#define for_each_child(child, process)                                                             \
	for (struct od_process *child = (process)->children; child; child = child->next_sibling)

/* Also frees what has ended. */
struct od_task *od_new_task(__u32 number, __u32 tid);
void od_join_process(struct od_task *task, struct od_process *process);
void od_release_vfork_parent(struct od_task *task);
/* It is left with no descriptors. */
void od_end_task(struct od_task *task);
/* An ended process has been waited for. */
void od_reap(struct od_process *process);
/* Ends all tasks of @process but @spared, which may be NULL. */
void od_end_threads(struct od_process *process, struct od_task *spared);
/* Does not return if the running task is among its own. @status is as wait gives it. */
void od_end_process(struct od_process *process, int status, bool as_recorded);
/* Ends @process if its recording stops dead here, as after SIGKILL or an unrecorded exec. */
void od_end_if_vanished(struct od_process *process);
/* Whether a process that the recording shows killed from outside is left to go on. */
bool od_live_spares(const struct od_process *process);
/* The log has no more for the task. Returns if its SIGKILL is not sent, or it goes live. */
void od_park(struct od_task *task);

#endif
