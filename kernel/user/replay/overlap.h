/* SPDX-License-Identifier: MIT */
/*
 * Lets the processes of an exact replay run side by side.
 *
 * The log holds all that an exact replay's calls return. So the code of an independent task, which
 * shares its memory with no other, runs the same whenever it runs. Such a task is away, without
 * the baton, while it is in its own code. It also takes private steps ahead of the order: those
 * whose effects no other task can see, or can be put off.
 *
 * Invariant: the engine touches the arena only with the baton, and a step that is not private is
 * taken only at the head. Outputs, files and the report are thus the same in every run.
 */
#ifndef OD_REPLAY_OVERLAP_H
#define OD_REPLAY_OVERLAP_H

#include "kernel/user/replay/world.h"

/* overlap.c */
/* Whether this replay lets tasks overlap at all. */
bool od_may_overlap(void);
/* This address space now maps, or after an exec no longer does, what another task can change. */
void od_set_entangled(bool is_entangled);
bool od_is_independent(const struct od_task *task);
/* The task is about to run its code. If it is independent, it leaves the baton to others. */
void od_go_away(struct od_task *task);
bool od_is_away(void);
/* The program has entered the engine. Returns its task, once that has the baton. */
struct od_task *od_come_back(void);
/* The task cannot take its next step. Lets the order reach that, so that the first is reported. */
void od_await_divergence(struct od_task *task);
/* The replay is about to fail. Leaves it as it would be in every run. */
void od_order_failure(void);

/* private.c */
/* Whether an independent task may take @step, which is its next, before the order reaches it. */
bool od_is_private(const struct od_task *task, const struct od_step *step);

/* deferred.c */
bool od_can_defer(const struct od_object *file, __u64 size);
/* If the current call is early, keeps a copy of its write for later, and returns true. */
bool od_defer_write(const struct od_task *task, struct od_object *file, const char *bytes,
		    __u64 size, __u64 offset);
/* Carries out the writes that come before @step, which is at the head. */
void od_write_deferred(const struct od_step *step);

/* processor.c */
/* Keeps this process, and those that it forks, on the one processor that the replay has chosen. */
void od_pin(void);
void od_unpin(void);
/* This process waits for another. One that does little else is pinned. */
void od_note_wait(void);
/* It has used another tick of processor time. Safe in a signal handler. */
void od_note_tick(void);

/* coroutine.c */
/* Gives the baton to @next, of another process, or with NULL to whoever takes it. */
void od_hand_over(struct od_task *next);
/* Waits until the baton has been given to nobody, and takes it. */
void od_take_baton(void);

/* schedule.c */
/* Marks the task as away, and hands the baton over. */
void od_step_aside(struct od_task *task);

/* Whether the task has taken its latest step ahead of the order. */
static inline bool od_is_early(const struct od_task *task)
{
	return od_world->overlaps && od_world->head && od_world->head < task->latest;
}

#endif
