/* SPDX-License-Identifier: MIT */
/*
 * Lets a forced stop log only the anonymous pages that were written since a baseline.
 *
 * Replay reaches the state at each sync point by itself, so any of them can be the baseline, as
 * can a stop. There the pages are write-protected, by a userfaultfd whose faults the kernel
 * resolves alone (Linux 6.7). A page that is not protected counts as written, so whatever fails
 * here makes a stop larger, and never wrong.
 *
 * The caller has the turn.
 */
#ifndef OD_RECORD_WRITES_H
#define OD_RECORD_WRITES_H

#include "kernel/user/record/task.h"

/* Gets the descriptor, which only a process with one thread can. Nothing is protected yet. */
void od_prepare_tracking(struct od_task *task);

/* In the child of a fork, whose descriptor is for the parent's memory. */
void od_forget_tracking(struct od_task *task);

/* The caller is about to protect pages, for a new baseline. Returns false if it cannot. */
bool od_begin_baseline(struct od_task *task);

/* At a sync point: makes it the baseline, if much has been written and that is cheap enough. */
void od_consider_baseline(struct od_task *task);

/* The program has got this range, by a new mapping or a moved one. */
void od_track_range(struct od_task *task, __u64 start, __u64 end);

#endif
