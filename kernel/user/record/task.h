/* SPDX-License-Identifier: MIT */
/*
 * The recorder's view of the program. Each thread records itself, and they share only locks.
 *
 * At each sync point a task drafts one event, and od_commit logs it. By then the task again owns
 * the memory that its code can reach (see turns.h), so it can take its outputs and its signals.
 */
#ifndef OD_RECORD_TASK_H
#define OD_RECORD_TASK_H

#include "kernel/core/hash.h"
#include "kernel/user/client.h"
#include "kernel/user/postbox.h"
#include "kernel/user/thread_exit.h"
#include "kernel/user/record/lock.h"
#include "kernel/user/signals.h"

/* Descriptors of the engine's, which the program can neither use nor close. */
enum od_hidden {
	OD_HIDDEN_SOCKET,
	OD_HIDDEN_SESSION,
	OD_HIDDEN_ENGINE,
	OD_HIDDEN_PROGRAM, /* this and what follows is closed by an exec */
	OD_HIDDEN_WRITES, /* see writes.h; or -1 */
	OD_HIDDEN
};

enum od_fd_kind {
	OD_FD_UNSEEN,
	OD_FD_SOCKET, /* one that a task made, where writes need no order among tasks */
	OD_FD_FILE,
	OD_FD_DIRECTORY,
	OD_FD_OTHER,
};

struct od_fd {
	__u32 identity; /* a hash of its inode */
	__u32 file; /* its stored contents, or 0 */
	__u64 opened; /* when those were found to be current */
	__u64 closed; /* the time of the close that has freed its number, or 0 */
	__u32 opener; /* the task that found them so */
	__u8 kind;
	bool lists_mappings;
};

static inline __u32 od_identity_of(__u64 device, __u64 inode)
{
	return od_mix(device, inode) | 1;
}

struct od_process {
	__u32 pid;
	__u32 threads;
	bool foreign; /* in another pid namespace than the drain, which must not look for it */
	bool borrows_memory; /* the child of a vfork */
	bool landlocked; /* by rules that limit exec */
	/* Its tasks are not just those that share its descriptors, or its directories. */
	bool descriptors_vary, directories_vary;
	__u32 awaits_tracer; /* its pid, once it has asked its parent to trace it */
	__u32 described; /* the latest attempt at a snapshot for which a thread took that on */
	__u32 describing; /* how many threads may be at it */
	int hidden[OD_HIDDEN];
	__u32 root, cwd; /* identities, or 0 if not known */
	__u64 range_closed; /* the time of the latest close_range */
	__u64 plain_device; /* the latest device that was found not to be synthetic */
	struct od_actions actions;
	struct od_fd fds[1 << 16]; /* a cache */
};

/* Touched by the task's own signal handler too. */
struct od_inbox {
	volatile bool full;
	volatile bool poked; /* a signal that the program must not notice came */
	volatile bool timer_armed;
	bool summoned; /* its code was interrupted only so that it rests */
	int timer; /* 1 + its id, or 0 */
	volatile __u64 slice; /* if the timer is set for od_time_slice */
	siginfo_t signal;
	__u64 came_at; /* if @signal came in the program's code, and otherwise 0 */
	__u64 seen_syncs, cpu_time; /* at the first poke of this stretch of code */
};

enum od_field {
	OD_FIELD_START,
	OD_FIELD_END,
	OD_FIELD_RIGHTS, /* and one more for each byte */
};

/* Where the task's last read of a list of mappings ended. */
struct od_listing {
	__u64 offset;
	__u64 start; /* the address on that line */
	__u8 field;
};

/* The task's latest open: see direct.c. */
struct od_opened {
	__u64 syncs;
	int fd;
	struct stat status;
};

/* The latest name at which the engine has found something other than a link. */
struct od_looked {
	__u64 syncs;
	__u64 path; /* a hash */
	bool is_new; /* it was for the current call, if that cleared this first */
	struct stat status;
};

/* See posts.h. */
struct od_opening {
	struct od_post post;
	int base;
	const char *path; /* NULL if none is waiting */
};

struct od_task {
	struct od_cpu cpu;
	struct od_process *process;
	struct od_ring ring; /* its channel is NULL in a task that began after recording stopped */
	struct od_scratch scratch;
	__u64 syncs;
	__u64 time; /* of the event in @draft; 0 if it needs none of its own */
	__u32 id; /* in locks */
	__u32 tid;
	__u32 filter; /* its newest seccomp filter, or 0 */
	bool has_turn, has_token;
	bool unrestartable; /* its registers and its memory no longer describe the current call */
	bool midway; /* the current call has moved some of its bytes */
	bool departs;
	struct od_guest_thread arrival; /* as it came, if it did */
	bool away_writing; /* in a call whose effect others may have seen, which is not logged yet
			    */
	bool meets_code; /* it has seen that its process generates code: see generated.h */
	bool traps; /* rdtsc and cpuid trap in hardware, for good */
	__u32 cpuid_trap_calls; /* or cpuid alone does, for so many more calls */
	__u32 rewrites_seen; /* these three: see parallel.h */
	__u64 resumed, arrived; /* when its code last went on, and stopped */
	struct od_inbox inbox;
	struct od_handling handling;
	const __u64 *wait_mask; /* of the current call */
	struct od_exit_cleanup exit_cleanup;
	__u32 alive; /* the kernel clears this when the thread has left the address space */
	bool awaited; /* by the parent of a vfork, which still needs this structure */
	struct od_task *next; /* in the address space */
	__u64 random; /* for chaos */
	volatile bool contends; /* it wants the turn, or will as soon as it gets a processor */
	__u32 laziness; /* for chaos */
	struct od_listing listing;
	struct od_opened opened;
	struct od_looked looked;
	struct od_opening opening;
	struct od_stored
		posted; /* the latest contents, which the drain may not have announced yet */
	struct od_call call;
	struct od_draft draft;
	struct od_frozen_thread frozen;
};

/* What a task passes to the engine that its exec starts. */
struct od_handoff {
	__u64 last_time, time;
	__u64 args[3];
	__u64 mask, ignored;
	int hidden[OD_HIDDEN];
	int interpreter;
	__u32 filter;
	bool first, foreign, landlocked;
};

/* A file that has been mapped shared, by its identity. */
struct od_view {
	__u32 identity;
	__u32 viewer; /* the latest address space that mapped it only to read, or 0 */
};

/* The recorder's part of the session. */
struct od_common {
	struct od_lock files[1 << 15];
	struct od_lock groups[1 << 14];
	struct od_handoff handoffs[OD_CHANNELS];
	__u64 paths[1 << 18]; /* hashes of the requests about paths that were made */
	__u64 directories[1 << 15]; /* hashes of their paths, with the drain's number below */
	__u32 redirections; /* counts the calls after which @paths no longer holds */
	__u32 removals; /* likewise, for @directories */
	struct od_view views[1 << 14];
	__u32 traced[256]; /* the pids that recorded tasks have attached to, by a hash */
	__u32 inherited[64]; /* the identities of the first program's regular files */
	__u64 copied[1 << 10]; /* hashes of the shared mappings that a snapshot has */
	__u32 spaces;
	__u32 filter_words;
	__u64 filters[1 << 17];
};
_Static_assert(sizeof(struct od_common) <= OD_ENGINE_BYTES, "od_common");

static inline struct od_common *od_common(void)
{
	return (void *)od_session->engine;
}

static inline struct od_freeze *od_freeze(void)
{
	return (void *)od_session + OD_FREEZE_OFFSET;
}

static inline struct od_task *od_task(void)
{
	return (struct od_task *)od_cpu();
}

/* Under a filter that hides it, what it was when the recording began. */
static inline struct rlimit od_get_limit(int resource)
{
	struct rlimit limit;

	if (od_sys(prlimit64, 0, resource, NULL, &limit))
		memcpy(&limit, od_facts->limits[resource], sizeof(limit));
	return limit;
}

static inline bool od_logging(const struct od_task *task)
{
	return task->ring.channel && od_recording();
}

static inline void od_log(struct od_task *task, struct od_draft *draft, __u64 time)
{
	if (od_logging(task))
		od_ring_write(&task->ring, draft, time);
}

static inline void od_publish(struct od_task *task)
{
	if (od_logging(task))
		od_ring_publish(&task->ring);
}

/* task.c */
extern struct od_task *od_tasks; /* of this address space, ended ones included */
/* A task that has not run yet. Its mapping is reused once @alive is clear. */
struct od_task *od_task_new(struct od_process *process);
/* NULL unless the engine was put into a running program: see kernel/user/guest.h. */
extern struct od_guest *od_guest;

/* Maps the ring of @channel, at @address unless that is NULL. Returns NULL if there is no room. */
char *od_map_ring(const struct od_task *task, const struct od_channel *channel, char *address);

/* Points the ring at @channel, which may be NULL. */
void od_task_connect(struct od_task *task, struct od_channel *channel);
/* On the task's own kernel thread, with all signals blocked. */
int od_task_attach(struct od_task *task);

/* clock.c */
extern const void *od_real_vdso;
void od_clock_setup(const void *vdso);
__u64 od_now(void);
/* What time(NULL) gives. */
long od_seconds(void);
/* The one that the caller runs on, or ~0 if there is no vDSO to tell. */
__u32 od_processor(void);
/* Answers a call that the real vDSO offers. Returns false for any other. */
bool od_clock_call(struct od_task *task);

/* Makes clock_gettime or gettimeofday store to @value. Returns false if it does not. */
bool od_vdso_time(__u64 number, int clock, void *value);

/* calls.c */
/* Records the call that the task's registers hold. */
void od_record_call(struct od_task *task);
/* Makes the call in @task->call, for real. It leaves its memory to others while it may block. */
void od_perform(struct od_task *task);
/* The lock that orders changes to a file, a pipe or a device, and its resource. */
struct od_lock *od_lock_of_fd(const struct od_fd *fd, __u64 *resource);
/* Takes that lock, or its place if the holder is blocked. */
__u64 od_take_serial(struct od_task *task, struct od_lock *lock);
/* Guesses that the current call will not block. A wrong guess costs a waiter a time slice. */
bool od_is_brief(struct od_task *task);
/* Adds the sum of the memory to the draft, if the recording asks for it. */
void od_check_memory(struct od_task *task);
/* Fills @task->call, and starts its draft. */
void od_begin_call(struct od_task *task, __u64 number, const __u64 *args);
/* Logs the finished call, and gives its result to the program. */
void od_finish_call(struct od_task *task);
/* Likewise, for one that the program's seccomp filters refused. */
void od_finish_filtered(struct od_task *task);

/* Each handles the call in @task->call, up to od_finish_call. */
void od_record_open(struct od_task *task);
void od_record_create(struct od_task *task);
void od_record_pair(struct od_task *task);
void od_record_list(struct od_task *task);
void od_record_duplicate(struct od_task *task);
void od_record_close(struct od_task *task);
void od_record_read(struct od_task *task);
void od_record_transfer(struct od_task *task);
void od_record_connection(struct od_task *task);
void od_record_memory(struct od_task *task);
void od_record_clone(struct od_task *task);
void od_record_exec(struct od_task *task);
void od_record_exit(struct od_task *task);
void od_record_thread(struct od_task *task);
void od_record_handling(struct od_task *task);
/* Logs each message as a call of its own, and finishes. If @forbidden, it keeps its result. */
void od_record_batch(struct od_task *task, bool forbidden);

/* retries.c */

/* The rare parts of od_call_kernel: all of it, and what follows an attempt that gave @result. */
long od_call_with_care(struct od_task *task, long number, const __u64 *args);
long od_call_again(struct od_task *task, long number, const __u64 *args, long result);

/* Makes a call on the program's behalf, which only the program's own signals cut short. */
static inline __attribute__((always_inline)) long od_call_kernel(struct od_task *task, long number,
								 const __u64 *args)
{
	long result;

	task->inbox.poked = false;
	if (task->inbox.full || task->inbox.slice || od_freeze()->expected)
		return od_call_with_care(task, number, args);
	result = od_program_syscall(number, args);
	if (result == OD_RESTART || task->inbox.poked)
		return od_call_again(task, number, args, result);
	return result;
}

/* start.c */

/* Maps the session, and takes its settings. */
int od_join_session(struct od_task *task, int fd);

/* clone.c */
/* One of the process's tasks has taken its own copy of what the CLONE_ @flags name. */
void od_note_unsharing(struct od_process *process, __u64 flags);

/* counter_entry.S, which calls shortcut.c, and that counter.c */
void od_counter_entry(void);
void od_on_counter_site(struct od_cpu *cpu);
void od_record_counter(struct od_cpu *cpu, enum od_insn insn);

/* confinement.c */
/* Handles the current call if it sets up a sandbox. */
bool od_record_confinement(struct od_task *task);
/*
 * Runs the task's filters on the current call. If they forbid it, it has its result, and @trap
 * has the signal that is to follow, or signal 0. Does not return if they kill.
 */
bool od_is_forbidden(struct od_task *task, siginfo_t *trap);
/* Completes the signal for a call that a filter has trapped. Does not return if it is fatal. */
void od_check_trap(struct od_task *task, siginfo_t *trap);
/* Makes @filter the task's newest, or none if it is 0. The kernel must have its own by then. */
void od_confine(struct od_task *task, __u32 filter);
/* Of a filter and those before it, gives the kernel in full the ones that it has in outline. */
void od_install_coarse_filters(__u32 id);

/* mappings.c */
/* Whether a file of /proc that was opened by @path is one for od_read_mappings. */
bool od_lists_mappings(const char *path);
void od_read_mappings(struct od_task *task);

static inline bool od_is_listing(const struct od_process *process, __u64 fd)
{
	return fd < od_count(process->fds) && process->fds[fd].lists_mappings;
}

/* tracing.c */
/* Handles the current call, a ptrace, if it begins or ends tracing. */
bool od_record_tracing(struct od_task *task);
bool od_is_traced(const struct od_process *process);
/* Comes before an exec, a signal or a fault. Returns true if a tracer is told of it now. */
bool od_meet_tracer(struct od_process *process);
/* @pid is a new task's, and may have been a traced one's before. */
void od_forget_tracer(__u32 pid);

/* hidden.c */
/* Moves @fd out of the program's way. The process must have no other thread. */
int od_hide(int fd);
/* Likewise, with other threads, for one that will soon be closed. */
int od_set_aside(int fd);
/* The program is about to take the number @fd. */
void od_vacate(struct od_process *process, int fd);
/* The program has got the descriptor @fd, and may go on to higher ones. */
void od_stay_ahead(struct od_process *process, long fd);

static inline bool od_is_hidden(const struct od_process *process, int fd)
{
	for (int i = 0; i < OD_HIDDEN; i++)
		if (process->hidden[i] == fd)
			return true;
	return false;
}

/* descriptors.c */
const struct od_fd *od_fd(struct od_task *task, int fd);
/* It is about to be closed, at @time if that is known. */
void od_forget_fd(struct od_task *task, __u64 fd, __u64 time);
/* Follows every open, with its @result. Returns false if there is no descriptor to describe. */
bool od_describe_opened(struct od_task *task, long result, int flags, const char *path,
			struct od_descriptor *descriptor);

#define OD_JUST_NOW (100 * OD_MICROSECOND)

/* Whether the task has found the file's stored contents current just before @task->time. */
static inline bool od_is_fresh(const struct od_task *task, const struct od_fd *fd)
{
	return fd->file && fd->opener == task->id && task->time - fd->opened < OD_JUST_NOW;
}

/* Returns false if @fd is not open. @flags are its open flags, or -1 to ask. */
bool od_describe(struct od_task *task, int fd, int flags, struct od_descriptor *descriptor);
/* The descriptors that a message brought. */
void od_describe_passed(struct od_task *task);

/* memory.c */
/* Whether a mapping may show what is written to the file. */
bool od_is_mapped(const struct od_fd *fd);
/* Warns if another process watches, with no ownership, a file that this one changes. */
void od_check_viewers(const struct od_fd *fd);

/* paths.c */
void od_note_path(struct od_task *task, int base, const char *path, __u32 flags);
/* Notes and translates the paths of the current call. */
void od_note_paths(struct od_task *task);
/* Notes what the current call, which has succeeded, did to the meaning of paths. */
void od_follow_paths(struct od_task *task);
/* What the program means by @path, which differs only for its own executable. */
const char *od_translate_path(struct od_task *task, const char *path);

/* exec.c */
/* Returns only if the program cannot be run. */
long od_exec(struct od_task *task, int base, const char *path, __u64 argv, __u64 envp, int flags);

/* exit.c */
/* Logs @task->draft as the last event of its process, and lets go of all that others need. */
void od_end_process(struct od_task *task);

/* inbox.c */
/* Makes the kernel's action for @signal fit the program's. */
void od_install_action(struct od_task *task, int signal);
void od_install_mask(struct od_task *task);
/* Makes sure that a call which is about to block notices the signal that waits. */
void od_hurry(struct od_task *task);
/* Hands over the signals that wait. @restarting: the current call ended with OD_RESTART. */
void od_deliver(struct od_task *task, enum od_signal_place place, bool restarting);
/* Whether the signal that waits came well before the current call. */
bool od_is_overdue(const struct od_task *task);
/* Ends the process in place of the current call. */
void od_die_at_call(struct od_task *task, const siginfo_t *info);
/* Enters the handler of a signal that the finished call raised. */
void od_trap_call(struct od_task *task, const siginfo_t *info);
/* Sends the task a signal with these very details. */
void od_raise(const struct od_task *task, const siginfo_t *info);
void od_poke_thread(__u32 pid, __u32 tid);
/*
 * Has the task stop itself after @slice, if others then want the turn. They could ask for that only
 * once they have a processor, and a short race would be over by then. 0 takes it back.
 */
void od_time_slice(struct od_task *task, __u64 slice);

/* stop.c */
/* Whether to stop code that has had no sync point for this much processor time, while others wait.
 */
bool od_is_stop_due(__u64 stretch);

static inline bool od_parallel(void)
{
	return od_facts->flags & OD_FACTS_PARALLEL;
}

/* chaos.c */
static inline bool od_chaos(void)
{
	return od_facts->flags & OD_FACTS_CHAOS;
}

/* How long the task should stand back at this sync point. */
__u64 od_chaos_pause(struct od_task *task);
/* Sleeps for that long, or for less while another thread runs. */
void od_chaos_stand_back(struct od_task *task, __u64 pause);
/* A random part of @usual, or all of it. */
__u64 od_chaos_slice(struct od_task *task, __u64 usual);

#endif
