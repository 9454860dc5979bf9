/* SPDX-License-Identifier: MIT */
/* The tasks' part in a snapshot. See kernel/user/freeze.h. */
#ifndef OD_RECORD_REST_H
#define OD_RECORD_REST_H

#include "kernel/user/record/task.h"

/* Where a task may rest. It can be taken up again from its registers at either place. */
enum od_resting_place {
	OD_IN_CODE, /* about to run its own, with the turn */
	OD_IN_CALL, /* that has yet to end, and is to start again */
};

static inline bool od_is_freezing(void)
{
	return od_load(&od_freeze()->word) % OD_PHASES;
}

/* Whether the engine is to leave the process. */
static inline bool od_is_leaving(void)
{
	return od_guest && !od_recording();
}

static inline bool od_is_summoned(void)
{
	return od_is_freezing() || od_is_leaving();
}

/* Returns once the task may go on; never, if the engine leaves. */
void od_rest(struct od_task *task, enum od_resting_place place);

/* From now on, the task gets pokes from outside only if @role allows. */
void od_take_role(struct od_task *task, enum od_role role);

/* portrait.c */

/* Keeps what a snapshot needs of the exec that began the program. */
void od_note_image(const struct od_image *image, __u32 program, const void *stack, __u64 size);

/* The task is about to rest, at these registers. */
void od_describe_thread(struct od_task *task, const struct od_registers *regs, bool waits);

/* All of its threads rest. */
void od_describe_process(struct od_task *task, __u32 attempt);

/* helper.c */

/*
 * Makes sure that the process's pages, as they are now, will reach the drain. Returns the channel
 * for that, or NULL. They may be left to od_finish_copying.
 */
struct od_channel *od_begin_copying(struct od_task *task, __u32 attempt);
void od_finish_copying(struct od_task *task);

/* Waits for the latest helper, which is a child that no wait of the program's reports. */
void od_bury_helper(void);

/* arrival.c and departure.c: see kernel/user/guest.h */

void od_arrive(struct od_guest_thread *thread) __attribute__((noreturn));

/* Answers the current call if it registers an rseq area, which is then left for the departure. */
bool od_defers_rseq(struct od_task *task);

/* Returns if the other threads do not come soon. */
void od_depart(struct od_task *task, const struct od_registers *regs);

/* Likewise, for a process whose threads have all stayed in the engine since they came. */
void od_turn_back(struct od_task *task) __attribute__((noreturn));

#endif
