/* SPDX-License-Identifier: MIT */
/* Replays how the kernel recorder handed over single pages. */
#ifndef OD_REPLAY_SCHED_OWNERSHIP_H
#define OD_REPLAY_SCHED_OWNERSHIP_H

#include "kernel/user/replay/base/world.h"

/* A change to a function seldom grows its frame by this much, and a print goes much deeper. */
#define OD_DETOUR_DEPTH 256

/* Before the task's code runs: makes its next acquisition fault. */
void od_guard_page(struct od_task *task);
/* The page that is guarded against reads, or 0. */
__u64 od_hidden_page(void);
/* The task's code has reached a sync point. */
void od_arrive(struct od_task *task);
/* If the fault is that acquisition, takes its step, and returns true. */
bool od_take_access(struct od_task *task, const struct od_cpu *cpu);
/* Waits until the call that the task has reached may read its inputs. */
void od_take_call_rights(struct od_task *task);
/* Notes when a killed task gave up its robust locks, if it has any. */
void od_save_death(struct od_task *task);
/* @step was deleted. */
void od_miss_access(const struct od_step *step);
/* Whether @step acquires a page that the changed program has passed by before. */
bool od_is_lost_access(const struct od_step *step);

#endif
