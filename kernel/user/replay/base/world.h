/* SPDX-License-Identifier: MIT */
/*
 * The replayer's state.
 *
 * Each address space of the program is a real process, and its threads are coroutines in it.
 * Only the task that has the run token runs in the engine, so all state lies in one shared arena,
 * with no other lock. The processes also share one table of real descriptors. Pointers into a
 * program's memory, a coroutine's stack or its scratch memory are valid only in that task's own
 * process.
 */
#ifndef OD_REPLAY_BASE_WORLD_H
#define OD_REPLAY_BASE_WORLD_H

#include "kernel/abi/control.h"
#include "kernel/user/client.h"
#include "kernel/user/thread_exit.h"
#include "kernel/user/fpu.h"
#include "kernel/user/replay/base/mode.h"
#include "kernel/user/replay/base/properties.h"
#include "kernel/user/signals.h"

struct od_confinement;
struct od_coroutine;
struct od_node;
struct od_object;

#define OD_CLOCKS 12

/* The task whose code ran last on some memory. */
struct od_runner {
	__u32 tid, number;
};

/* A real process. */
struct od_space {
	__u32 run_token; /* a futex: set when one of its tasks is to run, or it is to end */
	__u32 tasks;
	__u32 visited; /* see sched/errands.c */
	bool entangled; /* it maps what a task of another can change */
	struct od_runner runner; /* see modes/mutated/thread_order.h */
};

struct od_fd {
	struct od_object *object; /* NULL if it is not open */
	bool close_on_exec;
};

struct od_fd_table {
	__u32 users;
	__u32 size;
	__u32 first_free; /* none below it is */
	struct od_fd *fds;
};

/* What CLONE_FS shares. */
struct od_place {
	struct od_node *root, *cwd;
	__u32 identity; /* of @cwd */
	__u32 umask;
};

struct od_pending {
	struct od_pending *next;
	__u32 tid; /* 0 for any thread */
	bool carried; /* its call was deleted, so it waits for a matched call or for idleness */
	bool logged; /* it comes from a recorded step, and keeps that order */
	__u32 patience; /* matched calls for which it may yet wait behind unread input */
	__u32 after; /* if carried past requests that came before it: its position */
	__u32 sendings; /* of a promised one: how many have merged into it */
	siginfo_t info;
};

/*
 * A pointer to one is good until the current task waits. To keep one longer, even past the
 * process's end, use od_hold_process.
 */
struct od_process {
	struct od_process *next, **link; /* among those that have not been waited for */
	struct od_process *next_by_pid, **link_by_pid;
	struct od_process *parent, *next_sibling, **sibling_link;
	struct od_process *children, **children_end; /* oldest first */
	struct od_task *threads; /* that have not ended, newest first */
	__u32 holds;
	__u32 pid, ppid, pgid, sid;
	__u32 uids[3], gids[3]; /* real, effective and saved */
	struct rlimit64 limits[16];
	__u32 tasks;
	__u32 recorded; /* the number of its first task, or 0 if the recording lacks it */
	bool ended;
	bool added; /* its end is not the recorded one */
	enum {
		OD_UNDECIDED,
		OD_DOOMED,
		OD_SPARED
	} fate; /* once its recorded SIGKILL is matched or not */
	bool vanished; /* it ended with no event, so only the recording knows its status */
	int status; /* as wait gives it */
	int exit_signal;
	const struct od_task *creator;
	int death_signal; /* that it gets when @creator ends */
	bool adopts; /* the orphans below it */
	struct od_actions actions;
	struct od_node *executable;
	const struct od_step
		*namesake; /* how far it has come there: see world/process/namesakes.h */
	bool stranger; /* likewise */
	struct od_pending *pending;
	/* Signals sent as recorded, less those that arrived. Negative if one is overdue. */
	__s16 credit[OD_SIGNALS + 1];
	bool has_timers; /* it has set one, so time alone may wake it */
	bool own_identity; /* its ids or limits have been set otherwise than recorded */
	struct od_traits traits;
	struct od_usage usage;
	struct od_accounts accounts;
	struct od_timers timers;
	struct od_notices notices;
	/* By clock: the latest value that it gave, and the latest that was made up. */
	__u64 clock_seen[OD_CLOCKS], clock_invented[OD_CLOCKS];
};

enum od_state {
	OD_RUNNING,
	OD_ORDERED, /* waits for its next step to reach the head of the order */
	OD_BLOCKED, /* waits in a call that the recording does not answer */
	OD_PARKED, /* the log has no more for it */
	OD_ENDED,
	OD_AWAY, /* runs its own code, without the run token */
};

enum od_wake {
	OD_WAKE_READY,
	OD_WAKE_TIMEOUT,
	OD_WAKE_SIGNAL
};

struct od_wait {
	/* Runs in any process, so it may use only the arena. NULL if only time or a signal helps.
	 */
	bool (*ready)(struct od_task *task);
	__u64 deadline; /* OD_NEVER for none */
	bool outside; /* input or a signal from outside could end it */
	bool overdue; /* the recorded task went on meanwhile */
	bool deaf; /* signals cannot */
	bool handed_over; /* whoever ends it passes on its own @od_task.not_before */
	const char *what; /* for people: "a futex" */
	struct od_object *object;
	__u64 values[3];
};

struct od_interest {
	struct od_object *object;
	__u32 events;
};

/* It is freed some time after it has ended, so a pointer is good until the current task waits. */
struct od_task {
	struct od_task *next, **link; /* among those that have not ended */
	struct od_task *next_thread, **thread_link;
	struct od_task *next_ended;
	struct od_process *process;
	struct od_space *space;
	struct od_fd_table *table;
	struct od_place *place;
	struct od_task *vfork_parent, *vfork_child; /* mutual, while the parent waits */
	__u32 number; /* in the plan, or 0 for a task that the recording does not have */
	__u32 tid;
	__u32 own_tid; /* as it sees it, which differs in a new pid namespace */
	enum od_state state;
	enum od_wake wake;
	struct od_wait wait;
	struct od_interest *interests; /* of a blocked poll or select */
	__u64 fs_base;
	struct od_handling handling;
	__u64 wait_mask; /* the signal mask while it is blocked */
	bool has_wait_mask; /* the current call gave one of its own */
	struct od_confinement *confinement; /* see world/rights/rights.h */
	struct od_traits traits;
	struct od_usage usage;
	struct od_exit_cleanup exit_cleanup;
	struct od_coroutine *coroutine;
	struct od_ring ring; /* to the mutated recording */
	__u32 latest; /* the step that it took last */
	bool saved_waits; /* its last event there has OD_ITEM_WAITS */

	/* The current event. */
	const struct od_step *step; /* what it matched, or NULL */
	bool replaced; /* it matched, but not in every way */
	bool restarting; /* it ended with OD_RESTART, and no handler has decided what follows */
	bool waits; /* the last step has OD_ITEM_WAITS */
	bool interruptible; /* its matched call is a wait, which news may end early */
	bool loose; /* see align/work.h */
	bool traded; /* the step that it waited for is now another's: see align/trades.h */
	bool detoured; /* it waits for a page inside a function that the change added */
	__u32 key;
	struct od_object *objects[2]; /* behind its first two OD_ARG_FD */
	__s64 foreseen; /* for an exec: its result */
	struct od_object *held[2]; /* the same, kept from closing until the call ends */
	__u64 entered; /* the time at which it began */
	__u64 staged; /* how many bytes of its data are copied */
	__u64 summed; /* how many bytes of its data @checksum covers */
	__u32 checksum;
	struct od_call call;
	struct od_draft draft;

	/* Its recent past, under mutation. */
	__u64 syncs;
	__u32 streak; /* weighty calls added since the last match */
	__u32 timeouts; /* waits since then that lasted until a timeout or a tick */
	__u32 outwaited; /* timeouts of any task since then, while the order waited for it */
	__u32 idle_calls; /* in a row, that found nothing to do */
	__u32 last_words; /* calls made after its log was cut off */
	bool faulted; /* where the recorded task did not */
	bool outlives_crash; /* its remaining steps are the handler of a fault that has not come */
	__u32 spins; /* added stops since the last match */
	__u32 added_keys[OD_FEW]; /* newest first */
	__u32 last_input; /* a position */
	struct od_turns {
		__u64 added; /* a Bloom filter of the keys of the calls added since the last match
			      */
		__u32 switched; /* that match's key, if others ran during it */
	} turns;
	struct {
		__u64 signature;
		__u32 step;
	} declined; /* the random read that the latest added one could have taken */
	struct od_passage *passage; /* see align/passages.h */
	bool strays; /* the current read of a clock or of randomness serves an added write */
	__u32 passed_stop; /* the position of the last one for whose ticks its code has run */
	const struct od_step *surveyed_stop; /* the last one: see modes/exact/survey.h */
	const struct od_step *source; /* whose value it is to get; for a stray, the next to come */
	/*
	 * How early it could be here, if code took no time: by its own waits for time and input,
	 * and by those of the tasks that woke it.
	 */
	__u64 not_before;
	__u64 slept_until; /* the end of its latest added timeout */
	__u32 pool[OD_NEAR]; /* deleted steps whose values a moved call can take */
	struct {
		__u64 signature;
		__u32 next, end; /* the steps that the decision deleted and no added call has been
				    like */
		__u32 echoes;
	} decision;
};

struct od_world {
	struct od_mode mode;
	struct od_task *running;
	struct od_task *tasks;
	struct od_process *processes; /* that have not been waited for */
	struct od_process *first_process;
	struct od_task **by_number; /* NULL until it starts, and once it has been freed */
	__u32 *cursors; /* by task number: its next step, or 0 */
	__u32 head; /* the first step that is neither matched nor deleted, or 0 */
	__u32 awaited_head; /* once the head has passed this, a carried signal may come; or 0 */
	__u32 blocked; /* how many tasks are */
	bool stirred; /* something has changed that a blocked task may wait for */
	__u64 next_deadline;
	__u64 now; /* CLOCK_MONOTONIC, as the order has it */
	__u64 settled; /* the same, without what has run ahead of the order */
	__u64 slept_until; /* the latest time that an added timeout has reached */
	__u64 counter, invented_counter; /* the time stamp counter */
	__u64 random;
	__u32 last_pid;
	__u32 last_poll; /* the latest step of a wait for readiness that was passed */
	__u32 names; /* counts things that need a unique number */
	bool has_fsgsbase;
	bool pinned; /* a processor has been chosen for those that take turns */
	bool overlaps; /* see modes/exact/overlap.h */
	bool live; /* the log has ended, and the program goes on for real */
};

extern struct od_world *od_world;
extern struct od_control_block *od_control;

#define for_each_task(task) for (struct od_task *task = od_world->tasks; task; task = task->next)
#define for_each_process(process)                                                                  \
	for (struct od_process *process = od_world->processes; process; process = process->next)
#define for_each_thread(task, process)                                                             \
	for (struct od_task *task = (process)->threads; task; task = task->next_thread)

static inline bool od_mutated(void)
{
	return od_control->flags & OD_REPLAY_MUTATED;
}

static inline bool od_saving(void)
{
	return od_control->flags & OD_REPLAY_SAVE;
}

static inline void od_stir(void)
{
	od_world->stirred = od_world->blocked;
}

/* Whether the task has taken its latest step ahead of the order. */
static inline bool od_is_early(const struct od_task *task)
{
	return od_world->overlaps && od_world->head && od_world->head < task->latest;
}

static inline bool od_is_premature(const struct od_pending *pending)
{
	return od_world->head && od_world->head < pending->after;
}

static inline bool od_is_call(const struct od_task *task, int family)
{
	return task->call.row && task->call.row->family == family;
}

static inline bool od_is_select(const struct od_call *call)
{
	return call->number == __NR_select || call->number == __NR_pselect6;
}

static inline bool od_is_epoll(const struct od_call *call)
{
	return call->row->args[0].type == OD_ARG_FD;
}

/* NULL once it has been waited for. */
struct od_process *od_find_process(__u32 pid);
/* Makes a process that has its pid and its parent known. That counts as a hold. */
void od_list_process(struct od_process *process);
/* Leaves that hold to the caller. */
void od_unlist_process(struct od_process *process);
/* Makes it the youngest child of @parent, which may be NULL. */
void od_set_parent(struct od_process *process, struct od_process *parent);
/* These take NULL too. The first returns @process. */
struct od_process *od_hold_process(struct od_process *process);
void od_put_process(struct od_process *process);
/* Returns @place itself for a task that @shares it, and otherwise a copy. NULL is an empty one. */
struct od_place *od_inherit_place(struct od_place *place, bool shares);
void od_put_place(struct od_place *place);
/* The signal in @list that the task takes first under @mask, or NULL. */
struct od_pending **od_first_of(struct od_pending **list, const struct od_task *task, __u64 mask,
				bool carried_too);
struct od_pending **od_find_pending(struct od_task *task, __u64 mask, bool carried_too);
siginfo_t od_dequeue_signal(struct od_pending **link);

#endif
