/* SPDX-License-Identifier: MIT */
/*
 * The costs and limits that steer a changed replay, for the replayer and the explorer alike.
 * docs/search.md explains the model.
 */
#ifndef OD_TUNING_H
#define OD_TUNING_H

/* What an event adds to the cost of a replay. These are DORA's. */
enum {
	OD_COST_MATCH = -3,
	OD_COST_REPLACEMENT = -1, /* the same call on the same object, with other contents */
	OD_COST_EDIT = 1, /* an addition or a deletion */
};

/* Evidence. */
enum {
	OD_FEW = 4, /* so many like observations are a pattern, and fewer may be chance */
	OD_SELDOM = 16, /* what happens less than once in so many times is no pattern */
};

/* Distances in a task's log, in events. */
enum {
	OD_REACH = 8, /* how many it is worth deleting to match an ordinary call */
	OD_NEAR = 64, /* likewise for a rare one; and how far any call looks */
	OD_FAR = 10000, /* how far a call looks that has a reason to */
};

/* What a task's added calls show, by how many it has made in a row. */
enum {
	OD_LOST = 256, /* it has left its log behind, or has nothing to do */
	OD_BUSY = 1024, /* it will not finish by itself */
	OD_SPINNING = 65536, /* it polls for something that no call shows */
};

/* Nanoseconds of the replay's time. */
enum {
	OD_MOMENT = 1000000, /* long enough for others to get a turn */
	OD_SOON = 20000000, /* times that differ by less are the same */
	OD_LAG = 200000000, /* any task may lose its processor for this long */
	OD_GRACE = 1000000000, /* a peer or a task is kept waiting this long at no risk */
	OD_PATIENCE = 60000000000, /* after this long, a real peer may have given up */
};

/* The search's budget. */
enum {
	OD_RESCUES = 6, /* further runs while none has finished */
	OD_IMPROVEMENTS = 3, /* further runs that look for a cheaper replay */
	OD_EVENT_BUDGET = 500000, /* past so many events, only a first improvement is tried */
};

#endif
