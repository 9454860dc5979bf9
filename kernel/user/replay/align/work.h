/* SPDX-License-Identifier: MIT */
/*
 * Aligns calls with a parallel recording, which does not say who won each lock.
 *
 * Even the recorded program may then make other calls on locks, for memory and for the time. These
 * are chores, and all other calls are work. A chore never costs a step of work. A task that has had
 * to wait where the recorded one did not is loose: its log no longer tells when it runs, so it runs
 * freely up to its next work.
 */
#ifndef OD_REPLAY_ALIGN_WORK_H
#define OD_REPLAY_ALIGN_WORK_H

#include "kernel/user/replay/base/world.h"

static inline bool od_is_chore(int family)
{
	return family == OD_FUTEX || family == OD_CLOCK || family == OD_SLEEP ||
	       family == OD_MEMORY;
}

/* The first step of work that is left in a task's log, if it is near. */
const struct od_step *od_next_work(__u32 number);
/* That of @owner, if it stands for @task's call. */
const struct od_step *od_find_work(struct od_task *task, const struct od_task *owner);
/* The step for the current call, a chore, or NULL. */
const struct od_step *od_find_chore(struct od_task *task);
/* The current call has been matched or added. */
void od_follow_work(struct od_task *task);
/*
 * The task has added a call of @family, or left one out. If that is work, it is a slip, and its
 * code may have run in the wrong order. The explorer is told of the first of each run of slips.
 */
void od_note_edit(const struct od_task *task, int family);

#endif
