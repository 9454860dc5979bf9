/* SPDX-License-Identifier: MIT */
/*
 * How explorer/travel drives the stepper: the replayer, linked with this folder.
 *
 * The stepper runs an exact replay, and counts ticks: one for each jump that goes backwards or
 * through a pointer, and one for each return from the engine. Within a tick the program's
 * address only rises. So a tick and an address name one moment of the replay, moments compare as
 * times do, and neither depends on what is being watched.
 *
 * It speaks on the replayer's control socket. While it is halted it takes requests, and gives
 * each one answer, or control.h's directives. It starts halted, before the first program's first
 * instruction.
 */
#ifndef OD_DEBUG_PROTOCOL_H
#define OD_DEBUG_PROTOCOL_H

#include "logfmt/format.h"

#define OD_MAX_BODY (60u << 10)
#define OD_MAX_MARKS 2048
#define OD_CONDITION_BYTES (16u << 10)
#define OD_MAX_WATCHED 16
#define OD_THREAD_NAME_SIZE 16
#define OD_MAX_WATCHED_BYTES (64u << 10)

/* The state just before the instruction at @pc. With @pc 0, the first moment of the tick. */
struct od_moment {
	__u64 tick, pc;
};

/* These go on from od_message_type. */
enum od_stepper_message {
	OD_MSG_HALTED = 0x100, /* an od_halt follows */
	OD_MSG_ANSWER, /* @value is the result, or a negative errno */
	OD_MSG_NOTES, /* od_moments at which noted addresses were reached; more may follow */
	OD_MSG_PRINTED, /* bytes that the program wrote to its descriptor @value */
	OD_MSG_TALLIES, /* od_tallies; more may follow */
};

enum od_inquiry_type {
	OD_RUN = 1, /* od_orders follow; answered by OD_MSG_HALTED */
	OD_READ_MEMORY, /* @size bytes at @value, or as many as can be read */
	OD_LIST_THREADS, /* od_threads of the halted process, from number @value on */
	OD_LIST_MAPPINGS, /* its od_mappings, likewise */
	OD_LIST_FORKS, /* its od_forks, past and future; for all three, the result counts all */
	OD_READ_REGISTERS, /* the od_thread_state of thread @value */
	OD_READ_IMAGE, /* the halted process's od_program_image */
	OD_FIND_EVENT, /* the task of event @value */
	OD_FIND_EXEC, /* the event at which task @value's process last ran a new program, or 0 */
	OD_COUNT_DEBUG_REGISTERS, /* which watching for reads takes, one for each aligned piece */
	OD_SEND_PROFILE, /* all that has been counted, after which the counts begin anew */
	/* After these two, the timeline is good only for OD_RUN_ASIDE, until one is restored. */
	OD_WRITE_MEMORY, /* the bytes that follow, at @value */
	OD_WRITE_REGISTERS, /* an od_thread_state follows, which the halted thread takes on */
};

struct od_inquiry {
	__u64 type, value, size;
};

enum od_run_flags {
	OD_RUN_SCAN = 1, /* halt only at @until, and report the last hit before it */
	OD_RUN_ON = 2, /* these are the last run's orders, but for @until */
	OD_RUN_ECHO = 4, /* pass the program's stdout and stderr on */
	OD_RUN_STEP = 8, /* halt when @thread is outside the range from @low to @high */
	OD_RUN_EXECS = 16, /* halt at the first instruction of a new program */
	OD_RUN_ASIDE = 32, /* run this thread alone, away from the recording */
	OD_RUN_PROFILE = 64, /* count instructions and calls */
	OD_RUN_NATIVELY = 128, /* until @event, at full speed; moments mean nothing after that */
};

enum od_mark_flags {
	OD_BREAKS = 1,
	OD_NOTED = 2,
};

struct od_mark {
	__u64 address;
	__u32 flags;
	/*
	 * 0, or the offset among the orders' conditions of those that a break needs one of. Each is
	 * a byte with its size, then gdb's agent bytecode. A size of 0 ends them.
	 */
	__u32 conditions;
};

struct od_watched {
	__u64 address;
	__u32 size;
	__u32 reads; /* any access is a hit, and not just a change */
};

/*
 * Followed by @watched_count od_watched, then @mark_count od_marks in the order of addresses,
 * then the conditions.
 * All but @until and @event concern only the process in focus.
 */
struct od_orders {
	struct od_moment until;
	__u64 flags;
	__u64 focus; /* a task of that process; 0 for every process */
	__u64 event; /* halt in it once this many events are done */
	__u64 signals; /* those that are hits */
	__u64 thread, low, high; /* thread 0 is any */
	__u32 watched_count, mark_count;
};

enum od_halt_reason {
	OD_NO_HALT,
	OD_AT_LIMIT,
	OD_AT_BREAKPOINT,
	OD_AT_WATCHPOINT, /* just after the change; @detail is the address */
	OD_AT_SIGNAL, /* @detail is its number */
	OD_AT_STEP,
	OD_AT_EXEC,
	OD_AT_EVENT,
	OD_AT_END, /* of the process in focus, or of the replay */
	/* The code ran past a forced stop. The timeline is void from tick @detail on. */
	OD_AT_FALSE_TRAIL,
	OD_AT_GAP, /* likewise, and from now on that stretch of code is skipped */
	/* The explorer gives these two itself. */
	OD_AT_BEGINNING,
	OD_AT_INTERRUPTION,
};

struct od_hit {
	struct od_moment moment;
	__u32 reason, tid;
	__u64 detail;
};

struct od_halt {
	struct od_hit here;
	struct od_hit found; /* by a scan */
	struct od_moment first; /* the first moment in focus since the run began, or zeros */
	/*
	 * The latest moment in focus before this one. Like od_thread.previous, it is exact after
	 * a halt at @until, or if it was at a sync point.
	 */
	struct od_moment previous;
	__u32 pid;
	__u32 event; /* how many are done */
	__u32 in_focus;
	__u32 exited; /* the process in focus has, with @status as wait gives it */
	__s32 status;
	__u32 unsure; /* until the next event, the run may yet end in one of the last two reasons */
};
OD_WIRE_SIZE(od_halt, 120);

struct od_thread {
	__u64 tid;
	struct od_moment previous; /* before its latest instruction, or zeros */
	char name[OD_THREAD_NAME_SIZE];
};

/* At @event, thread @tid starts a process, whose first task is @child. */
struct od_fork {
	__u32 event, tid;
	__u32 child, pid;
};

/* Followed by its XSAVE area. */
struct od_thread_state {
	struct od_registers regs;
	__u64 fs_base;
	__u8 signal[128]; /* the siginfo of a halt at a signal */
};

/* Where code lies in a stored file. The place of any other code is its address. */
#define OD_IN_FILE (1ul << 63)
#define OD_OFFSET_BITS 40
#define OD_PLACE(file, offset) (OD_IN_FILE | (__u64)(file) << OD_OFFSET_BITS | (offset))

/* Costs are in instructions, and each task counts its own from 0. */
enum od_tally_kind {
	OD_TALLY_INSTRUCTION = 1, /* at @place, which ran @count times; a place may recur */
	OD_TALLY_CALL, /* from @place to @target, which ended @count times, at @cost in all */
	OD_TALLY_RISE, /* at @cost, calls from before the count ended if they were below @stack */
	OD_TALLY_OPEN, /* a call at @stack that began at @cost and has not ended; innermost first */
	OD_TALLY_TASK, /* it came to @cost */
};

struct od_tally {
	__u32 kind, task;
	__u64 place, target, count, cost, stack;
};

#define OD_MAX_AUXV 128

struct od_program_image {
	__u32 event; /* of the exec */
	__u32 file; /* stored */
	__u64 auxv[OD_MAX_AUXV];
	char name[4096]; /* as it was given */
};

#endif
