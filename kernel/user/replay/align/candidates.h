/*
 * The policy of a changed replay: which recorded events a call may stand for, and at what cost.
 *
 * It is pure. It sees only its arguments and the table in kernel/abi/tuning.h, so the search's
 * tests link this very code.
 */
#ifndef OD_REPLAY_ALIGN_CANDIDATES_H
#define OD_REPLAY_ALIGN_CANDIDATES_H

#include "kernel/abi/divergence.h"

#include <stdbool.h>

/* A stretch of one task's log. It is read only as far as it matters, which is seldom far. */
struct od_window {
	/* Describes the next event. Returns false at the end. */
	bool (*next)(struct od_window *window, struct od_event_summary *event);
};

/*
 * Fills in the rest of @divergence from its @call. @window begins at the task's next event, and
 * @context is whatever else should tell one signature from another.
 */
void od_find_candidates(struct od_divergence *divergence, struct od_window *window, __u64 context);
/* The position of an event among the first few of @window that is the same as the call, or 0. */
__u32 od_find_echo(struct od_window *window);

#endif
