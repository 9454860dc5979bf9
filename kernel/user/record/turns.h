/* SPDX-License-Identifier: MIT */
/*
 * Who may run program code. The code between two sync points must own all the memory that it
 * touches, so that replay can run it in one piece.
 *
 * The threads of an address space share its turn. Processes that share any mapping form a group,
 * which has one token. A task takes the turn first, then the token, and gives both up around a
 * call that can block, or once another has waited for a time slice.
 *
 * Sharers begin by taking the token for all their code. A process that keeps others waiting
 * closes its shared mappings instead, runs without the token, and takes it when it faults. It is
 * one owner at a time, not many readers: a change of rights in the middle of a stretch of code
 * would be a place that replay could not find again in a changed program.
 */
#ifndef OD_TURNS_H
#define OD_TURNS_H

#include "kernel/user/record/task.h"

struct od_space {
	struct od_lock turn;
	__u64 resource;
	bool threaded; /* until there is a second task, the turn is never let go */
	bool ending; /* its process is about to end */
	struct od_task *leaver; /* holds the turn, and is in an exit or exec */
	struct od_lock *group; /* or NULL */
	bool closed; /* the shared mappings are inaccessible */
	__u32 departing; /* threads that wait for the rest: see departure.c */
	__u64 stays_until; /* the engine makes no new attempt to leave before this */
	__u64 closed_at, open_until, open_for;
};

extern struct od_space od_space;

static inline bool od_has_company(void)
{
	return od_space.threaded || od_space.group;
}

/* Whether a signal or another task waits for @task to reach a sync point. */
static inline bool od_is_awaited(const struct od_task *task)
{
	return task->inbox.full || od_load(&od_space.turn.wanted) ||
	       (task->has_token && od_load(&od_space.group->wanted));
}

/* Makes the address space a new one, with @task alone in it. It keeps its group. */
void od_space_begin(struct od_task *task);

/* Returns true if process @pid has ended by then, and has not been waited for. */
bool od_await_end(int pid, int milliseconds);

/* Lets others run. */
void od_leave(struct od_task *task);

/* Gives up only the token. */
void od_leave_group(struct od_task *task);

/*
 * Like od_leave, around a call. If that will not block, sleepers are left asleep:
 * otherwise two tasks would swap places at every call.
 */
void od_leave_for(struct od_task *task, bool (*is_brief)(struct od_task *task));

/* Lets other processes run, before an exit or exec. Its own threads never will. */
void od_leave_for_good(struct od_task *task);

/* Logs @task->draft, gets back what the task needs to go on, and logs who it came from. */
void od_commit(struct od_task *task);

/* In a parallel recording, takes the turn unless the task has it. In any other, it does. */
void od_hold_engine(struct od_task *task);

/* Waits for the turn and the token, and logs the handovers. */
void od_return(struct od_task *task);

/* Lets others run between two events, and so before the task's own code does. */
void od_pause(struct od_task *task);
void od_go_on(struct od_task *task);

/* The process has mapped the shared memory @object. */
void od_share(struct od_task *task, __u64 object);

/* Takes the token and opens the shared mappings, if they are closed and in the range. */
bool od_open_shared(struct od_task *task, __u64 start, __u64 end);

/* Opens them for good, with no token. */
void od_reopen_shared(void);

/* Gives up the token, until the next fault. */
void od_close_shared(struct od_task *task);

#endif
