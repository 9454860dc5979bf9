/* SPDX-License-Identifier: MIT */
/*
 * Runs the planner over a log without writing a plan, for those who read a recording: it tells of
 * each event as it passes.
 *
 * Its keys are the plan's, with one exception. In a plan, a socket, pipe or counter has its number
 * for an identity, which the replayer hands on to the object that a changed program makes in its
 * place. Two recordings have no such link. So here such an object is known by the key of the call
 * that made it, and a socket by its address once it has one. All clients of one listener are alike.
 */
#ifndef OD_FOLLOWER_H
#define OD_FOLLOWER_H

#include <linux/limits.h>

#include "logfmt/event.h"
#include "logfmt/log.h"
#include "logfmt/merge.h"

struct od_followed {
	struct od_placed placed;
	const struct od_row *row; /* NULL unless it is a call */
	__u32 key;
	/* What each descriptor among the arguments referred to before the call; otherwise "". */
	char names[OD_MAX_ARGS][PATH_MAX];
	/* What the call opened or accepted, or else what its first descriptor referred to. */
	char target[PATH_MAX];
	bool target_is_file;
};

struct od_planner;

/* As od_planner_new(). The result can only be followed, and freed with od_planner_free(). */
struct od_planner *od_follower_new(const struct od_log *log, struct od_problem *problem);

/* Returns 1, 0 at the end, or a negative errno as log.h describes. */
int od_follower_next(struct od_planner *planner, struct od_followed *followed);

#endif
