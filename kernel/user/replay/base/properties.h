/* SPDX-License-Identifier: MIT */
/* What Linux keeps of a task or a process, and only a changed program can ask about. */
#ifndef OD_REPLAY_BASE_PROPERTIES_H
#define OD_REPLAY_BASE_PROPERTIES_H

#include "kernel/user/sys.h"

#define OD_NAME_SIZE 16

struct od_pending;
struct od_pidfd;
struct od_timer;

/* What one call sets and another tells: see syscalls/traits.h. */
enum od_trait {
	OD_TRAIT_NAME,
	OD_TRAIT_PROCESSORS,
	OD_TRAIT_NICE,
	OD_TRAIT_POLICY,
	OD_TRAIT_PRIORITY,
	OD_TRAIT_IO_PRIORITY,
	OD_TRAIT_SLACK,
	OD_TRAIT_PERSONALITY,
	OD_TRAIT_MEMORY_ERRORS,
	OD_TRAIT_DEATH_SIGNAL,
	/* These are the whole process's. */
	OD_TRAIT_SUBREAPER,
	OD_TRAIT_DUMPABLE,
	OD_TRAIT_NO_HUGE_PAGES,
	OD_TRAIT_MERGES,
	OD_TRAITS,
	OD_TRAIT_OTHER = OD_TRAITS /* all those that have no value here */
};

struct od_traits {
	__u16 known; /* a bit for each that has a value */
	__u16 departed; /* and for each that may differ from the recorded task's */
	/* The name is in @name, and the processors are an address in the arena. */
	long values[OD_TRAITS];
	char name[OD_NAME_SIZE];
};

/* Processor time, in nanoseconds: see world/time/usage.h. */
struct od_usage {
	__u64 spent; /* as far as the replay can tell */
	__u64 inferred; /* how much of that comes from the times of recorded steps */
	__u64 seen; /* the latest reading */
	__u64 invented; /* the latest that was made up */
	__u64 spent_when_seen;
	__u32 counted; /* of a task: the last step that @spent covers */
	__u32 upcoming; /* of a task: the step of its next getrusage, if that is known */
};

/* What getrusage and times have told a process. */
struct od_accounts {
	struct rusage own, children;
	long ticks[5]; /* those of struct tms, and then the result */
	bool departed; /* its children are not only the recorded ones */
};

/* See world/time/timers.h. */
struct od_timers {
	struct od_timer *first;
	int next_id;
	bool count_usage; /* one of them may run on processor time */
	bool departed; /* one has been made, set or deleted otherwise than recorded */
};

/* What a process has to tell its parent, its pidfds and its own signal handlers. */
struct od_notices {
	/* Signals that were sent as recorded while they were blocked. Each has a step to come. */
	struct od_pending *promised;
	struct od_pidfd *pidfds;
	int change; /* the wait status of a stop or a continuation, until a wait takes it */
	bool change_added; /* the recorded process did not have it */
	bool stopped; /* by a signal that only the change sends */
	bool stopped_as_recorded; /* which the order of its steps takes care of */
	bool is_overdue; /* it has ended so surely that no recorded wait may pass it over */
	bool has_executed; /* since it was forked */
};

#endif
