/* SPDX-License-Identifier: MIT */
/*
 * The events of a log in replay order: the one total order that docs/format.md defines.
 *
 * Tasks are merged by time. An event that must come after one that has not come yet is set
 * aside until then. Errors are as log.h describes; after one, the merge can only be freed.
 */
#ifndef OD_MERGE_H
#define OD_MERGE_H

#include "logfmt/log.h"

struct od_merge;

struct od_placed {
	const struct od_event *event; /* checked, with an absolute @time */
	__u64 number; /* counts from 0 */
	__u32 task;
	bool last; /* of its task */
	bool is_stretch; /* see od_merge_place_stretches */
};

/* Returns NULL without memory. @log and @problem must outlive the result. */
struct od_merge *od_merge_new(const struct od_log *log, struct od_problem *problem);
void od_merge_free(struct od_merge *merge);

/*
 * Moves the stretches of code that overlap the time from @from to @to. With a @seed of 0, those of
 * @task come as early as they can and all others as late; with 1, the other way round; with any
 * other, at random.
 */
struct od_shift {
	__u64 from, to;
	__u32 task, seed;
};

/*
 * Makes the merge of a parallel recording give an OD_OWN_TURN for each stretch of code between two
 * events, by default in the middle of the time for which it ran. It has the next event's number.
 * @shifts are in order, do not overlap, and must outlive @merge.
 */
void od_merge_place_stretches(struct od_merge *merge, const struct od_shift *shifts, size_t count);

/* Returns 1, or 0 at the end. The event lasts until the next call. */
int od_merge_next(struct od_merge *merge, struct od_placed *placed);

/* The task that the process with @pid began as, as of the last event; 0 if it is not recorded. */
__u32 od_merge_process(const struct od_merge *merge, __u32 pid);

#endif
