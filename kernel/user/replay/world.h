/* SPDX-License-Identifier: MIT */
/*
 * The replayer's state.
 *
 * Each address space of the program is a real process, and its threads are coroutines in it.
 * Only the task that has the baton runs in the engine, so all state lies in one shared arena, with
 * no other lock. The processes also share one table of real descriptors. Pointers into a program's
 * memory, a coroutine's stack or its scratch memory are valid only in that task's own process.
 */
#ifndef OD_REPLAY_WORLD_H
#define OD_REPLAY_WORLD_H

#include "kernel/user/client.h"
#include "kernel/user/farewell.h"
#include "kernel/user/fpu.h"
#include "kernel/abi/control.h"
#include "kernel/abi/plan.h"
#include "kernel/user/signals.h"

#define OD_CLOCKS 12

struct od_confinement;
struct od_node;
struct od_object;
struct od_task;

/* A real process. */
struct od_space {
	__u32 baton; /* a futex: set when one of its tasks is to run, or it is to end */
	__u32 tasks;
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
	__u32 patience; /* matched calls for which it may yet wait behind unread input */
	siginfo_t info;
};

struct od_process {
	struct od_process *next, *parent;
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
	struct od_pending *pending;
	/* Signals sent as recorded, less those that arrived. Negative if one is overdue. */
	__s16 credit[OD_SIGNALS + 1];
	__u64 silent_timer; /* when an added timer that the replay does not run falls due, or 0 */
	bool has_timers, has_alarm; /* set as recorded: any timer, and the one behind SIGALRM */
	bool own_identity; /* its ids or limits have been set otherwise than recorded */
	__u64 alarm, alarm_interval; /* of a timer that the recording did not set */
	/* By clock: the latest value that it gave, and the latest that was made up. */
	__u64 clock_seen[OD_CLOCKS], clock_invented[OD_CLOCKS];
};

enum od_state {
	OD_RUNNING,
	OD_ORDERED, /* waits for its next step to reach the head of the order */
	OD_BLOCKED, /* waits in a call that the recording does not answer */
	OD_PARKED, /* the log has no more for it */
	OD_ENDED,
	OD_AWAY, /* runs its own code, without the baton */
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
	const char *what; /* for people: "a futex" */
	struct od_object *object;
	__u64 values[3];
};

struct od_interest {
	struct od_object *object;
	__u32 events;
};

#define OD_RECENT 4
#define OD_POOL 16

struct od_task {
	struct od_task *next; /* among those that have not ended */
	struct od_process *process;
	struct od_space *space;
	struct od_fd_table *table;
	struct od_place *place;
	struct od_task *vfork_parent;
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
	struct od_confinement *confinement; /* see confinement.h */
	struct od_farewell farewell;
	struct od_coroutine *coroutine;
	struct od_ring ring; /* to the mutated recording */
	__u32 latest; /* the step that it took last */
	bool saved_waits; /* its last event there has OD_ITEM_WAITS */

	/* The current event. */
	const struct od_step *step; /* what it matched, or NULL */
	bool replaced; /* it matched, but not in every way */
	bool restarting; /* it ended with OD_RESTART, and no handler has decided what follows */
	bool waits; /* the last step has OD_ITEM_WAITS */
	bool dozing; /* its matched call is a wait, and waits for its step's turn */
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
	__u32 idle_calls; /* in a row, that found nothing to do */
	__u32 last_words; /* calls made after its log was cut off */
	bool faulted; /* where the recorded task did not */
	bool outlives_crash; /* its remaining steps are the handler of a fault that has not come */
	__u32 spins; /* added stops since the last match */
	__u32 added_keys[OD_RECENT]; /* newest first */
	__u32 last_input; /* a position */
	struct {
		__u64 situation;
		__u32 step;
	} declined; /* the random read that the latest added one could have taken */
	__u32 pool[OD_POOL]; /* deleted steps whose values a moved call can take */
	struct {
		__u64 situation;
		__u32 next, end; /* the steps that the decision deleted and no added call has been
				    like */
		__u32 echoes;
	} decision;
};

struct od_world {
	struct od_task *running;
	struct od_task *tasks;
	struct od_process *processes; /* that have not been waited for */
	struct od_process *first_process;
	struct od_task **by_number;
	__u32 *cursors; /* by task number: its next step, or 0 */
	__u32 head; /* the first step that is neither matched nor deleted, or 0 */
	__u32 blocked; /* how many tasks are */
	bool stirred; /* something has changed that a blocked task may wait for */
	__u64 next_deadline;
	__u64 now; /* CLOCK_MONOTONIC, as the order has it */
	__u64 slept_until; /* the latest time that an added timeout has reached */
	__u64 counter, invented_counter; /* the time stamp counter */
	__u64 random;
	__u32 last_pid;
	__u32 last_poll; /* the latest step of a wait for readiness that was passed */
	__u32 names; /* counts things that need a unique number */
	bool has_fsgsbase;
	bool pinned; /* a processor has been chosen for those that take turns */
	bool overlaps; /* see overlap.h */
	bool live; /* the log has ended, and the program goes on for real */
};

extern struct od_world *od_world;
extern const struct od_plan *od_plan;
extern struct od_board *od_board;

#define for_each_task(task) for (struct od_task *task = od_world->tasks; task; task = task->next)
#define for_each_process(process)                                                                  \
	for (struct od_process *process = od_world->processes; process; process = process->next)

static inline bool od_mutated(void)
{
	return od_board->flags & OD_REPLAY_MUTATED;
}

static inline bool od_saving(void)
{
	return od_board->flags & OD_REPLAY_SAVE;
}

/* The plan */

#define od_section_of(type, section) ((const type *)((char *)od_plan + od_plan->section.offset))

static inline const struct od_plan_task *od_recorded_task(__u32 number)
{
	return &od_section_of(struct od_plan_task, tasks)[number];
}

static inline const struct od_plan_object *od_recorded_object(__u32 number)
{
	return &od_section_of(struct od_plan_object, objects)[number];
}

static inline const struct od_step *od_step_at(__u32 position)
{
	return position ? (const void *)((const __u64 *)od_plan + position) : NULL;
}

static inline __u32 od_position(const struct od_step *step)
{
	return (const __u64 *)step - (const __u64 *)od_plan;
}

static inline const struct od_step *od_next_step(const struct od_task *task)
{
	return od_step_at(od_world->cursors[task->number]);
}

/* Whether the step has been matched or deleted. */
static inline bool od_is_done(__u32 position)
{
	return od_world->cursors[od_step_at(position)->task] - 1 >= position;
}

static inline __s64 od_result_of(const struct od_step *step)
{
	return od_step_event(step)->result;
}

static inline __u64 od_arg_of(const struct od_step *step, int i)
{
	return i < od_step_event(step)->arg_count ? od_event_args(od_step_event(step))[i] : 0;
}

static inline const struct od_item *od_item_of(const struct od_step *step, int type, int slot)
{
	return step ? od_find_item(od_step_event(step), type, slot) : NULL;
}

/* The bytes of an item, or NULL. */
static inline const void *od_bytes_of(const struct od_step *step, int type, int slot)
{
	const struct od_item *item = od_item_of(step, type, slot);

	return item ? od_item_data(item) : NULL;
}

static inline bool od_is_event(const struct od_step *step, int kind, int number)
{
	return step && od_step_event(step)->kind == kind && od_step_event(step)->number == number;
}

static inline bool od_is_interrupted(__s64 result)
{
	return result == -EINTR || result == OD_RESTART;
}

/* arena.c: zeroed, shared memory. Running out ends the replay. */
void od_arena_setup(void);
void *od_alloc(__u64 size);
void od_free(void *block, __u64 size);
#define od_new(type) ((type *)od_alloc(sizeof(type)))

/* A module's own part of the arena, made before the first fork. */
#define OD_SHARED(type, name)                                                                      \
	static type *name;                                                                         \
	static const struct od_shared name##_part                                                  \
		__attribute__((section(".shared"), used, aligned(8))) = { (void **)&name,          \
									  sizeof(type) }

struct od_shared {
	void **pointer;
	__u64 size;
};

/* control.c */
void od_end(enum od_ending ending, const char *format, ...)
	__attribute__((noreturn, format(printf, 2, 3)));
void od_say(enum od_message_type type, __u64 value, const void *body, __u64 size);
/* Waits for the reply. @fd, if not NULL, receives the descriptor that comes with it. */
struct od_reply od_hear(int *fd);
/*
 * These report an answer that the recording did not hold. An assumption is one that the recorded
 * machine could have given. A guess may have steered the program, so no pass is earned after it.
 */
void od_assume(const char *format, ...) __attribute__((format(printf, 1, 2)));
void od_guess(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Something cannot be compared. That too withholds a pass, but explains no difference. */
void od_doubt(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* od_scratch that cannot fail. */
void *od_room(__u64 size);

/* coroutine.c */
/* Sets up a real process. */
void od_space_enter(void);
/* Gives @task a coroutine in this process, which will start in od_task_begin. */
void od_coroutine_start(struct od_task *task, const struct od_registers *regs);
/*
 * Forks. In the new process, which returns true once @task is to run, the calling coroutine is
 * @task's, and the only one.
 */
bool od_space_fork(struct od_task *task);
/* Moves the running task to a copy of this process. Returns in the copy. */
void od_space_move(struct od_task *task);
void od_coroutine_end(struct od_task *task);
/*
 * Runs @next, or with NULL leaves the baton to the tasks that are away. Returns when the calling
 * task is run again; never, if that has ended or moved.
 */
void od_switch_to(struct od_task *next);
void od_set_fs_base(__u64 base);
void od_reset_scratch(void);

/* schedule.c */
/* Runs others until the task's next step is due, then moves past it. */
const struct od_step *od_take_step(struct od_task *task);
/* Waits for real, under @task->wait_mask. Returns at once if there is no need. */
enum od_wake od_wait_for(struct od_task *task, struct od_wait wait);
/* Counts a call that found nothing to do. A task that keeps making them lets the world move on. */
void od_idle(struct od_task *task);
/* Whether a blocked task's wait is over, but for time. Sets @task->wake if so. */
bool od_can_go_on(struct od_task *task);
/* Whether it is still blocked where the recorded task went on. */
bool od_starves(const struct od_task *task);
/* The log has no more for the task. Returns if its SIGKILL is not sent, or it goes live. */
void od_park(struct od_task *task);
/* Runs whoever is next, in place of a task that has ended or moved, or of none. */
void od_run_others(void) __attribute__((noreturn));

static inline void od_stir(void)
{
	od_world->stirred = od_world->blocked;
}

/* live_schedule.c */
/* At each event of a live task: reads the clock, and lets others run once its slice is used. */
void od_live_arrive(struct od_task *task);
void od_live_yield(struct od_task *task);

/* cursor.c */
bool od_is_weightless(const struct od_step *step);
/* Moves past the next step of task @number, as matched. */
void od_pass_step(__u32 number);
/* Likewise, as deleted. What it would have brought in stays in the world. */
void od_delete_step(__u32 number);
/* The current call cannot have its step's answer after all: one is added, the other deleted. */
void od_unmatch(struct od_task *task);
/* Takes a deleted clock or random read like the current call from the pool, or returns NULL. */
const struct od_step *od_take_pooled(struct od_task *task);
/* Fills in the row, the arguments and the inputs of a recorded call. Its strings have no NUL. */
void od_call_of(const struct od_step *step, struct od_call *call);
const struct od_plan_key *od_find_key(__u32 key);
/* A recorded call with the current call's key, or NULL. */
const struct od_step *od_like_step(struct od_task *task);

/* match.c */
/* Finds the step for the current event, and waits for its turn. Sets @task->step. */
void od_match(struct od_task *task);
/* Ends an exact replay: the program @did something that its next step is not. */
void od_diverge(struct od_task *task, const char *did) __attribute__((noreturn));

/* fit.c */
enum od_fit {
	OD_MISFIT,
	OD_REPLACES,
	OD_FITS
};
/* What argument @i of the current call refers to, as od_call_key takes it. */
__u32 od_identify_arg(const struct od_task *task, int i);
/* Sets @task->key and @task->objects from the current call. */
void od_identify_call(struct od_task *task);
/* How the current event compares with a step that has its key. */
enum od_fit od_fit(struct od_task *task, const struct od_step *step);
/* Copies the first @size bytes that the current call sends. Returns false if it cannot. */
bool od_stage_sent(struct od_task *task, __u64 size);

/* refusals.c */
/* The errno with which Linux would refuse a changed program's current call, or 0. */
long od_refusal(struct od_task *task);

/* decide.c */
/* Picks a later step for an event that does not fit the next one. NULL adds the event. */
const struct od_step *od_decide(struct od_task *task);
/* Tells the search, once, that it should have decided otherwise. */
void od_regret(__u64 situation);

/* calls.c */
/* Gives the call the result and outputs of @step. */
void od_answer_from(struct od_task *task, const struct od_step *step);
/* Counts and saves the current event. */
void od_complete(struct od_task *task);
/* Takes the handovers that come before the task's code can run. */
void od_take_handovers(struct od_task *task);
/* Takes all that comes before the task's next stretch of code. */
void od_settle(struct od_task *task);

/* save.c */
void od_save_setup(void);
/* Opens the stream of a new task, and returns its number in the mutated recording. */
__u32 od_save_task(struct od_task *task);
void od_save(struct od_task *task, struct od_draft *draft);
/* Logs that the task runs now, if another did since its last event. */
void od_save_turn(struct od_task *task);
void od_save_paths(struct od_task *task);
void od_save_path(struct od_task *task, const struct od_node *base, const char *path, __u32 flags);
/* Copies a stored file to the mutated recording, and returns its id there. */
__u32 od_save_blob(__u32 file);
void od_save_end(struct od_task *task);
/* Has the drain store a file, or just find its sites. Ends the replay if it cannot. */
void od_store_mapped(int fd, bool code, struct od_stored *stored);

/* tasks.c */
struct od_task *od_task_first(void);
void od_task_begin(void) __attribute__((noreturn));
/* Ends all tasks of @process but @spared, which may be NULL. */
void od_end_threads(struct od_process *process, struct od_task *spared);
/* Does not return if the running task is among its own. @status is as wait gives it. */
void od_end_process(struct od_process *process, int status, bool as_recorded);
/* False once a process that the recording shows no end for has used up its events. */
bool od_has_steps(const struct od_process *process);
/* Ends @process if its recording stops dead here, as after SIGKILL or an unrecorded exec. */
void od_end_if_vanished(struct od_process *process);
struct od_process *od_find_process(__u32 pid);
void od_release_vfork_parent(struct od_task *task);

/* delivery.c */
/* Sends a signal. One that is @as_recorded arrives at its recorded step. */
void od_post_signal(struct od_process *process, __u32 tid, const siginfo_t *info, bool as_recorded);
/* The step of a signal for @task was deleted. */
void od_carry_signal(struct od_task *task, const struct od_step *step);
/* Takes the next step, a signal, and acts on it. */
void od_take_signal(struct od_task *task);
/* A filter kills the process at its current call, as it did at @step, which may be NULL. */
void od_die_at_call(struct od_task *task, const siginfo_t *info, const struct od_step *step);
/* Whether the next step is a signal that will arrive. */
bool od_expects_signal(struct od_task *task);
/* Whether @step is a signal that neither the program nor one of its timers caused. */
bool od_is_outside_signal(const struct od_step *step);
struct od_pending **od_find_pending(struct od_task *task, __u64 mask, bool carried_too);
siginfo_t od_dequeue_signal(struct od_pending **link);
/* Acts on one signal that waits. Returns false if there is none. */
bool od_deliver_pending(struct od_task *task);

/* clock.c */
/* When a wait of @nanoseconds from now, or until that time on @clock, would end. */
__u64 od_deadline(struct od_task *task, __u64 nanoseconds, bool absolute, int clock);
/* Sends the signals of added timers that are due by @time. Returns when the next one is. */
__u64 od_fire_alarms(__u64 time);
/* Returns false unless the current call asks how long an added timer has left. */
bool od_tell_timer(struct od_task *task);
void od_fill_random(void *bytes, __u64 size);

/* stops.c */
void od_start_watchdog(void);
/* Takes the next step if it is part of a forced stop, and restores what it holds. */
bool od_restore_stop(struct od_task *task);
void od_forget_stops(void);

/* ownership.c */
/* Whether @step comes after the task's code has run, unlike a handover. */
bool od_ends_stretch(const struct od_step *step);
/* Before the task's code runs: makes its next acquisition fault. */
void od_guard_page(struct od_task *task);
/* The task's code has reached a sync point. */
void od_arrive(struct od_task *task);
/* If the fault is that acquisition, takes its step and all that follows, and returns true. */
bool od_take_access(struct od_task *task, const struct od_cpu *cpu);
/* Waits until the call that the task has reached may read its inputs. */
void od_take_call_rights(struct od_task *task);
/* Notes when a killed task gave up its robust locks, if it has any. */
void od_save_death(struct od_task *task);
/* @step was deleted. */
void od_miss_access(const struct od_step *step);
/* Whether @step acquires a page that the changed program has passed by before. */
bool od_is_lost_access(const struct od_step *step);

/* tracing.c */
/* Carries out the current call if it is one task's look at another's registers. */
bool od_replay_tracing(struct od_task *task);
/* Whether @call is a ptrace of that kind, which changes nothing. */
bool od_only_looks(const struct od_call *call);

/* wait.c */
/* Whether the current call will not wait for a child, where @step did and there is none yet. */
bool od_wait_ends_sooner(const struct od_task *task, const struct od_step *step);

/* futex.c */
void od_wake_one(__u64 address);

/* exec.c */
/* Works out whether the current exec would succeed, for @task->foreseen. */
void od_prepare_exec(struct od_task *task);
void od_first_exec(struct od_task *task) __attribute__((noreturn));

/* memory.c */
/* An address for a mapping that the recording does not place. */
__u64 od_added_address(__u64 size);
void od_unmap_program(void);
/* Maps the stack as far as @limit lets it grow. */
void od_map_stack(__u64 top, __u64 limit, int protection);
void od_limit_stack(__u64 limit);

/* Each carries out the call in @task->call, which matched @task->step or was added. */
void od_replay_query(struct od_task *task);
void od_replay_setting(struct od_task *task);
void od_replay_identity(struct od_task *task);
void od_replay_thread(struct od_task *task);
void od_replay_clock(struct od_task *task);
void od_replay_random(struct od_task *task);
void od_replay_sleep(struct od_task *task);
void od_replay_timer(struct od_task *task);
void od_replay_memory(struct od_task *task);
void od_replay_sysv(struct od_task *task);
void od_replay_clone(struct od_task *task);
void od_replay_exec(struct od_task *task);
void od_replay_exit(struct od_task *task);
void od_replay_wait(struct od_task *task);
void od_replay_futex(struct od_task *task);
void od_replay_kill(struct od_task *task);
void od_replay_sigwait(struct od_task *task);

#endif
