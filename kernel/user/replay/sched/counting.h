/* SPDX-License-Identifier: MIT */
/* Runs the program's code from translated copies, and counts its arrivals at code of one shape. */
#ifndef OD_REPLAY_SCHED_COUNTING_H
#define OD_REPLAY_SCHED_COUNTING_H

#include "kernel/user/translate/shape.h"

/* The caller sees the first arrival, those that are named here, and each at a string store. */
struct od_target {
	__u32 opening, shape;
	__u64 awaited; /* an address, or 0: see od_style */
	__u64 watched; /* a bit for each role: those at which its register has its value */
	__u64 values[OD_ROLES];
};

struct od_tally {
	__u64 ticks, arrivals;
	__u64 first_arrival; /* the ticks by then */
	__u64 last_tick;
	__u64 wanted_arrival; /* one more to be seen, or 0 */
	bool arrived; /* the registers are at an arrival, which has been counted */
};

enum od_pause {
	OD_ARRIVES,
	OD_MAKES_CALL, /* the registers are as on entering the engine */
	OD_RUNS_OUT, /* of ticks */
	OD_LEAVES_CODE, /* it is about to fault */
};

/* From the registers in od_cpu(). A fault does not return here, but goes to od_on_diverted. */
enum od_pause od_run_counting(const struct od_target *target, struct od_tally *tally);
/* At an arrival: the roles of @target->watched whose registers have their values. */
__u64 od_sighted_roles(const struct od_target *target);
/* At an arrival: a hash of its address, the stack pointer and the live registers. */
__u64 od_state_at_arrival(const struct od_registers *regs);
/* At an arrival at a string store, runs it until @remaining elements are left. */
void od_run_into_string(struct od_tally *tally, __u64 remaining);

bool od_is_counting(void);
/* After a trap. If it came in translated code, makes the registers the program's own. */
void od_interrupt_counting(struct od_registers *regs);
/* The program's code may have changed. */
void od_forget_translations(void);

#endif
