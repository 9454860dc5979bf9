/* SPDX-License-Identifier: MIT */
/*
 * Turns a log into the file that kernel/abi/plan.h describes, in one pass.
 *
 * Memory holds what is alive at the current event: tasks, descriptor tables and open objects.
 * Whatever grows with the length of the recording goes to files.
 */
#ifndef OD_PLANNER_H
#define OD_PLANNER_H

#include "logfmt/merge.h"

/* Empty files, open for reading and writing. They stay the caller's. */
struct od_planner_files {
	int plan;
	int objects, names, keys; /* hold those sections until the steps have ended */
};

struct od_planner;

/* Returns NULL without memory. @log and @problem must outlive the result. */
struct od_planner *od_planner_new(const struct od_log *log, struct od_planner_files files,
				  struct od_problem *problem);
/* Comes before the first advance: see od_merge_place_stretches. */
void od_planner_shift(struct od_planner *planner, const struct od_shift *shifts, size_t count);
void od_planner_free(struct od_planner *planner);

/*
 * Plans up to @count more events. Returns 1 if some may remain, 0 once the plan is complete, or
 * a negative errno: -EOVERFLOW if positions cannot reach its end, one from writing, or one as
 * log.h describes. After anything but 1, the planner can only be freed.
 */
int od_planner_advance(struct od_planner *planner, __u32 count);

#endif
