/* SPDX-License-Identifier: MIT */
/* A call that does not match its task's next event, and the ways to go on from there. */
#ifndef OD_DIVERGENCE_H
#define OD_DIVERGENCE_H

#include "kernel/abi/tuning.h"

#include <linux/types.h>

enum od_call_traits {
	OD_CALL_WOULD_WAIT = 1, /* added, it would wait for input that only deletions release */
	OD_CALL_POLLS = 2, /* it waits for readiness */
	OD_CALL_PROBES = 4, /* it reads a socket, and does not wait */
	OD_CALL_MOVES_ON = 8, /* it sleeps, starts a task, or talks to a peer or another task */
	OD_CALL_STARTS_TASK = 16, /* a clone or an exec */
	OD_CALL_READS_CLOCK = 32,
	OD_CALL_DRAWS = 64, /* it asks for randomness */
	OD_CALL_LOCKS = 128, /* a futex call, other than a wait for work */
	OD_CALL_DISTINCT = 256, /* its path or its contents tell it from others */
	OD_CALL_STANDS_IN = 512, /* its task serves another's input, so its own log lies idle */
	OD_CALL_WRITES = 1024,
};

/* All that the policy knows of the call. */
struct od_call_summary {
	__u32 task;
	__u16 number;
	__u16 traits;
	__u32 occurrences; /* of its key, in the whole recording */
	__u32 streak; /* weighty calls that its task has added since its last match */
	__u32 added_keys[OD_FEW]; /* of those, newest first */
};

enum od_event_traits {
	OD_IS_ALIKE = 1, /* the call could replace it */
	OD_IS_SAME = 2, /* and has its contents too */
	OD_IS_WEIGHTLESS = 4, /* a memory call, a handover or a signal */
	OD_IS_TRIVIAL = 8, /* a futex call or a clock read */
	OD_IS_BARRIER = 16, /* a clone, an exec or a wait for readiness */
	OD_IS_AWAITED = 32, /* it brings or announces input that the program may still want */
	OD_IS_OWED = 64, /* an answer that a peer still waits for */
	OD_IS_CONNECTION = 128, /* it opens one to a peer, which the program does not have yet */
	OD_IS_WORK = 256, /* a write, or a wait that a signal ended */
	OD_IS_OUTSIDE_SIGNAL = 512,
	OD_IS_REST = 1024, /* a thread's wait for work */
	OD_IS_AFTER_REQUEST = 2048, /* it is alike, and comes after a request that is yet to come */
	OD_IS_RESERVED = 4096, /* a clone that has been left for a later call */
	OD_IS_STOP_AHEAD = 8192, /* a forced stop whose place the code has not run past */
};

/* All that the policy knows of a recorded event. */
struct od_event_summary {
	__u32 position;
	__u32 key;
	__u32 traits;
};

/* Estimates are fractions, in units of which so many make a cost of 1. */
#define OD_ESTIMATE_UNIT 1000

/* A later event that the call could be matched with. */
struct od_candidate {
	__u32 position;
	__s32 estimate; /* of the cost of taking it; adding costs OD_COST_EDIT */
	__u32 distance; /* weighty events to delete first; 0 for the next event */
	__u8 exact; /* same contents too; otherwise taking it is a replacement */
	__u8 run; /* how many of the calls just added agree with the events just before it */
	__u8 drops_connection;
	__u8 reserved;
};

/* Each is better than those before it, in @exact or else in @run, so there can be no more. */
#define OD_MAX_CANDIDATES (2 * (OD_FEW + 1))

/*
 * A call that has no candidate is added without asking. Replay is deterministic: the same
 * decisions lead to the same divergences.
 */
struct od_divergence {
	/* Divergences of one shape share it, and a rule applies wherever it recurs. */
	__u64 signature;
	struct od_call_summary call;
	__u32 candidate_count;
	__u32 reserved;
	struct od_candidate candidates[OD_MAX_CANDIDATES]; /* nearest first */
};

#endif
