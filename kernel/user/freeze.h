/* SPDX-License-Identifier: MIT */
/*
 * How the drain takes a snapshot of a running program.
 *
 * 1. It gathers the tasks. Each rests after its next event, or inside a call that waits.
 * 2. One task of each process describes that, and forks a helper, which has its memory.
 * 3. The drain ends the rings' bytes so far, and lets the tasks go on.
 * 4. Each helper logs its pages through a channel of its own, and ends.
 */
#ifndef OD_FREEZE_H
#define OD_FREEZE_H

#include "kernel/core/session.h"

/* In the session's memory file. Only the user recorder has it. */
#define OD_FREEZE_OFFSET (OD_RINGS_OFFSET - 4096)

#define OD_POKE_VALUE 0x6f76657264756221 /* see cpu.h */

enum od_phase {
	OD_THAWED,
	OD_GATHERING,
	OD_DESCRIBING,
	OD_PHASES = 4
};

struct od_freeze {
	__u32 word; /* a futex: OD_PHASES times the number of the attempt, plus the od_phase */
	__u32 expected; /* snapshots will be taken */
	__u32 cuts; /* how many were */
	__u32 swaps; /* some memory is swapped out, so what is not resident may hold data */
	__u32 poking; /* a task may be about to get a poke, unless its role rules that out */
	__u32 had_client;
	/* See guest.h. */
	__u32 guarded;
	__u32 leavers[256];
};

_Static_assert(sizeof(struct od_session) <= OD_FREEZE_OFFSET, "od_freeze");

enum od_role {
	OD_ROLE_TASK,
	OD_ROLE_GUEST, /* a task of a process that the engine was put into */
	OD_ROLE_EXECS, /* it will be a task again, or leave the recording */
	OD_ROLE_GONE, /* its thread id may be another's by now */
	/* A helper's. */
	OD_ROLE_FORKING,
	OD_ROLE_COPYING, /* it holds nothing of the program's any more */
	OD_ROLE_COPIED,
};

/* The @flags of an OD_ASK_DESCRIBE. Its bytes are the next of that part. */
enum od_part {
	OD_PART_STACK, /* as the program began with it */
	OD_PART_THREADS, /* od_frozen_thread */
	OD_PART_MAPPINGS, /* od_mapping */
	OD_PART_DESCRIPTORS, /* an od_frozen_fd for each that is attached */
	OD_PART_PLACES, /* attached: the root and the working directory */
	OD_PART_PROCESS, /* od_frozen_process; the last */
	OD_PART_FAILURE, /* text, in place of any of those */
};

#define OD_MAX_ATTACHED 64
#define OD_MAX_PART (1024 * 48ul) /* bytes; whole mappings */
#define OD_MAX_FPU 2688

struct od_frozen_thread {
	__u32 task, tid;
	__u32 waits; /* for a turn, before its code goes on */
	__u32 fpu_size;
	__u64 time; /* of its last event */
	__u64 fs_base, mask, clear_tid, robust_list;
	__u64 signal_stack[3]; /* a stack_t */
	struct od_registers regs;
	__u8 fpu[OD_MAX_FPU];
};

struct od_frozen_fd {
	__s32 fd;
	__u32 close_on_exec;
	__u32 file;
};

struct od_frozen_process {
	struct od_image image;
	__u64 brk;
	__u32 program; /* a stored file */
	__u32 generates_code;
	__u32 helper; /* its channel */
	__u64 actions[65][4]; /* the kernel's struct sigaction, by signal */
};

#endif
