/* SPDX-License-Identifier: MIT */
/*
 * Runs the program's code from translated copies, which count ticks and can stop anywhere.
 *
 * The program's own memory is never changed, and its stack and registers only ever hold its own
 * addresses. Each process has its own cache.
 */
#ifndef OD_TRANSLATE_CACHE_H
#define OD_TRANSLATE_CACHE_H

#include "kernel/user/cpu.h"
#include "kernel/user/translate/decode.h"

#define OD_MAX_SENTRIES 8
#define OD_MAX_BLOCK 64 /* instructions */

/* Instructions up to the first that may jump. */
struct od_block {
	__u64 pc;
	/* These three are the profile's. */
	struct od_counter *counter;
	__u64 went_to, target;
	__u32 next; /* with the same hash */
	/* Offsets in the cache, at which indirect jumps, direct ones and od_cache_run come in. */
	__u32 landing, entry, code;
	__u16 size; /* of the original */
	__u8 count; /* of its instructions */
	__u8 control; /* of the last. OD_ASKS_KERNEL has a block of its own, with no code. */
	bool single; /* it was cut after one instruction */
	bool attended; /* it must be entered from od_cache_run */
	bool probed; /* it begins with a probe, which od_cache_run passes over */
	bool changeable; /* the program can write to the original, so a copy lies before @code */
};

/* Counts od_countdown down. It leaves instead at the last, or if a register has its value. */
struct od_probe {
	bool always; /* it leaves */
	__u32 watched; /* a bit for each register's number */
	__u64 values[OD_REGISTERS];
};

/* What translations do besides the program's work. */
struct od_style {
	bool (*is_marked)(__u64 pc); /* optional: whether the user must see each arrival at @pc */
	bool (*make_probe)(__u64 pc, struct od_probe *probe); /* optional: false for none there */
	__u64 marks; /* a hash of the addresses for which @is_marked holds */
	__u64 awaited; /* an address at which to leave only if the registers add up to those awaited
			*/
	__u64 attended; /* one more address that is marked */
	__u32 sentries; /* how many of od_sentries to check after each store */
	bool after_loads; /* and after each load */
	bool stepwise; /* sentries are too few, so only single blocks will do */
	bool unlinked; /* leave after every block */
};

/* Translated code leaves when a word is no longer what it was. */
struct od_sentry {
	const __u64 *word;
	__u64 negated;
};

extern struct od_sentry od_sentries[OD_MAX_SENTRIES];
extern __u64 od_countdown;
extern __u64 od_fuel; /* each tick takes one, and the code leaves when none is left */

void od_cache_setup(void);
void od_cache_flush(void);
/* Flushes if that differs from the style so far. Single blocks have none. */
void od_cache_style(const struct od_style *style);
/* NULL if no instruction can be fetched there. Valid until the next call. */
struct od_block *od_cache_find(__u64 pc, bool single);
/*
 * Runs from @block with the registers in od_cpu() until the code leaves. With no block, it jumps
 * to the program's address, to fault. @continues says that the last run left for this block.
 */
void od_cache_run(const struct od_block *block, bool continues);
/* Sets the registers that a style's @awaited is for. */
void od_await_registers(const struct od_registers *regs);
/* For a block that asks the kernel: makes the registers those with which it enters the engine. */
void od_cache_pass_call(const struct od_block *block, struct od_registers *regs);
/* For a string store: whether a part of it may turn @regs into @wanted. */
bool od_string_leads_to(const struct od_registers *regs, const struct od_registers *wanted);
/* Runs the one that od_cpu() is at, until its count is down to @remaining. */
void od_cache_run_string(__u64 remaining);
/* Calls @function on the engine's emptied stack, and then resumes the program. */
void od_start_afresh(void (*function)(void)) __attribute__((noreturn));
/* Makes the registers of a fault in translated code the program's own. */
void od_cache_recover(struct od_registers *regs);

#endif
