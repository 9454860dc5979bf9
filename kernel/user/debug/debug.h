/* SPDX-License-Identifier: MIT */
/*
 * The stepper's state and modules.
 *
 * One timeline runs at a time. It is the replayer's arena, its processes and its stores, and a
 * checkpoint replaces all three. The session is shared by all timelines, and never goes back.
 *
 * The replayer knows nothing of this folder, and reaches it through the table in hooks.c.
 */
#ifndef OD_DEBUG_H
#define OD_DEBUG_H

#include "kernel/user/translate/cache.h"
#include "kernel/abi/debug.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/world/objects/objects.h"

struct od_debug {
	struct od_orders orders;
	struct od_watched watched[OD_MAX_WATCHED];
	struct od_mark marks[OD_MAX_MARKS];
	__u64 marks_hash;
	__u8 conditions[OD_CONDITION_BYTES];
	struct od_halt halt; /* as far as it is known */
	bool fresh; /* the run has not left the moment at which it began */
	__u32 note_count;
	struct od_moment notes[OD_MAX_BODY / sizeof(struct od_moment)];
};

extern struct od_debug *od_debug;

static inline bool od_ordered(enum od_run_flags flag)
{
	return od_debug->orders.flags & flag;
}

static inline bool od_is_before(struct od_moment a, struct od_moment b)
{
	return a.tick < b.tick || (a.tick == b.tick && a.pc < b.pc);
}

/* hooks.c */
/* What this process runs. */
extern struct od_program_image od_image;
/* Returns true, once, after an exec. */
bool od_finish_exec(void);
/* Puts the program's own bytes back into a copy of its memory. */
void od_hide_patches(__u8 *copy, __u64 address, __u64 size);

/* moments.c */
struct od_clock {
	__u64 tick;
	struct od_moment previous; /* in focus */
	__u32 named; /* the first step that the tasks' names do not reflect yet, or 0 */
	struct od_task_clock {
		struct od_moment previous;
		struct od_moment repeated; /* at which it tried an instruction again */
		__u64 interrupted; /* the instruction that it may try again, or 0 */
		char name[OD_THREAD_NAME_SIZE];
	} * tasks; /* by number */
};

struct od_clock *od_clock(void);
void od_moments_setup(void);
/* NULL if it has not begun, or all are. */
const struct od_process *od_focus(void);
bool od_in_focus(void);
__u64 od_events_done(void);
/* NULL if there is none. */
const struct od_mark *od_mark_at(__u64 pc);
/* The task is back from the engine. */
void od_begin_stretch(void);
/* The task is at a moment, which may be a hit. Returns true if it halted there. */
bool od_reach(bool after_exec);
void od_reach_signal(int signal);
/* The task has come to this moment, whether or not od_reach saw it. */
void od_remember(__u64 pc);

/* condition.c: whether one of those od_mark.conditions may hold now. */
bool od_may_break(__u32 conditions);

/* travel.c */
/* Whether the program is to run as it does in the replayer, with no ticks. */
bool od_is_hurrying(void);
/* Runs the task's code, from the registers in od_cpu(). */
void od_travel(void) __attribute__((noreturn));
/* Likewise, on an emptied stack. */
void od_resume_travel(void) __attribute__((noreturn));

/* serve.c */
/* Takes requests until one is to run. */
void od_halt(enum od_halt_reason reason, __u64 detail);
void od_flush_notes(void);
/* Shows what the program wrote to its stdout or stderr. */
void od_print(int fd, const char *bytes, __u64 size);
/* Copies from or to the program, whatever its protections. Returns how many bytes. */
__u64 od_access_memory(__u8 *copy, __u64 address, __u64 size, bool writes);

/* names.c */
/* Padded with zeros to OD_THREAD_NAME_SIZE. */
const char *od_thread_name(const struct od_task *task);

/* watch.c */
void od_watch_setup(void);
/* At each halt, and before a run with new orders. */
void od_watch_pause(void);
void od_watch_forget(void);
int od_count_debug_registers(void);
/* Returns the address of a watched range that was hit since the last call, or 0. */
__u64 od_watch_check(void);
/* Points the sentries at what is watched. Needed after a check, and after the engine has run. */
void od_watch_arm(struct od_style *style);

/* stores.c */
void od_stores_setup(void);
/* These keep in the stores what the replayer's own would keep in the sandbox. */
od_handler od_open_in_store, od_create_in_store, od_modify_store, od_map_store;
long od_write_store(struct od_task *task, struct od_object *object, const char *bytes, __u64 size,
		    __u64 offset);

/* recur.c */
void od_recur_setup(void);
bool od_runs_to_stop(struct od_task *task);
/* Finds the forced stop that ends the running task's stretch, if one does, for the style. */
void od_await_stop(void);
void od_style_stop(struct od_style *style);
/* Whether it is not yet known where that stop comes, which may be behind. */
bool od_is_unsure(void);
/* The tick by which the stretch must have ended, or OD_NEVER. */
__u64 od_stretch_limit(void);
/* If the task is in that stop's state or out of time, ends its stretch and returns true. */
bool od_end_stretch(void);
/* The task has reached a sync point. Does not return if it should have been stopped before. */
void od_expect_no_stop(void);

/* profile.c */
void od_profile_setup(void);
void od_profile_program(const struct od_elf *elf);
/* These two follow the program's files, whether or not it is being counted. */
void od_profile_exec(void);
void od_profile_mapping(const struct od_task *task);
/* The task has run @block, or only those of its instructions that begin in @size bytes. */
void od_profile_block(struct od_block *block);
void od_profile_part(const struct od_block *block, __u64 size);
void od_send_profile(void);

/* aside.c */
/* Answers a call of a thread that has left the recording. */
void od_call_aside(struct od_registers *regs);

#endif
