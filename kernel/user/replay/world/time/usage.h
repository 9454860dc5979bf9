/* SPDX-License-Identifier: MIT */
/*
 * Processor time, under a change.
 *
 * The real figure would differ from run to run. So a task is taken to have computed between its
 * recorded steps, where those are no waits, and a little for each added call. While the recording
 * has readings to come, a made-up one barely moves, so that those keep their values.
 */
#ifndef OD_REPLAY_TIME_USAGE_H
#define OD_REPLAY_TIME_USAGE_H

#include "kernel/user/replay/base/world.h"

/* What @clock counts, or NULL if it is no clock of a task or process in the replay. */
struct od_usage *od_usage_of(struct od_task *task, int clock);
/* Brings the @spent of the task and its process up to date. */
void od_count_usage(struct od_task *task);
/* The task has computed for that long, unlike the recorded one. */
void od_charge(struct od_task *task, __u64 nanoseconds);
/* What the current call, an added one, is taken to have cost. */
__u64 od_cost_of_call(const struct od_task *task);
/* A reading for the current call, an added one. */
__u64 od_invent_usage(struct od_task *task, struct od_usage *usage);
/* The reading for a matched call that had @recorded. */
__u64 od_follow_usage(struct od_task *task, struct od_usage *usage, __u64 recorded);

#endif
