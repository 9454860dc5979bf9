/* SPDX-License-Identifier: MIT */
/*
 * What differs between an exact replay, a changed one, one that has gone live, and a steady one.
 *
 * The lower layers reach the mode only through this table, in od_world->mode. A member that is
 * called optional may be NULL.
 */
#ifndef OD_REPLAY_BASE_MODE_H
#define OD_REPLAY_BASE_MODE_H

#include "kernel/user/sys.h"

struct od_object;
struct od_step;
struct od_task;

enum od_fit {
	OD_MISFIT,
	OD_REPLACES,
	OD_FITS
};

typedef void od_handler(struct od_task *task);

/* What comes of a task's events: one way for the recorded program, and one for any other. */
struct od_events {
	/* Optional. May put another call in the place of the one that the program has made. */
	void (*rewrite)(struct od_task *task, __u64 *number, __u64 *args);
	/* Optional. The current call is about to be matched. */
	void (*prepare)(struct od_task *task);
	void (*carry_out)(struct od_task *task);
	/* The current call's result is not its step's. */
	void (*differs)(struct od_task *task);
	/* Takes the step for a fault, if there is one. It may replace @info with the recorded one.
	 */
	const struct od_step *(*fault)(struct od_task *task, siginfo_t *info);
	/* How long @task may compute with no event, and what happens then. */
	__u64 (*patience)(const struct od_task *task);
	void (*stop)(struct od_task *task);
};

struct od_mode {
	const struct od_events *events;

	/* The task to run next, or NULL after making other progress. */
	struct od_task *(*choose)(void);
	/* The order has reached @head, but @owner, which may be NULL, does not wait for it. */
	struct od_task *(*overrule)(struct od_task *owner, const struct od_step *head);
	/* Optional. At the end of the log, returns true if the program goes on. */
	bool (*outlast)(void);
	/* Optional. Whether @task may take @step, its next, before the order reaches it. */
	bool (*runs_ahead)(const struct od_task *task, const struct od_step *step);
	/* Optional. @step is about to be taken at the head. */
	void (*reach)(const struct od_step *step);

	/* Finds the step for the current event, and waits for its turn. Sets @task->step. */
	void (*match)(struct od_task *task);
	/* How the current event compares with a step that has its key. */
	enum od_fit (*fit)(struct od_task *task, const struct od_step *step);
	/* Optional. @step has been matched, or else deleted. */
	void (*review)(const struct od_step *step, bool matched);
	/* No call will do what @step did. Only a mode that deletes steps needs this. */
	void (*abandon)(const struct od_step *step);

	/* Optional. Returns true if it has carried the current call out, in its handler's place. */
	bool (*intercept)(struct od_task *task);
	/* Optional. The current call has been carried out. */
	void (*note)(struct od_task *task);
	/* Only for a mode that makes far ends: see world/io/far_ends.h. */
	void (*arrive)(struct od_object *end);
	/* Only for a mode with no recorded order. The task has computed for a tick. */
	void (*preempt)(struct od_task *task);
	/* Optional. Gives the random bytes that the recording does not have. */
	void (*random)(void *bytes, __u64 size);
	/* Optional. The task is about to run its own code. */
	void (*release)(struct od_task *task);
	/* Optional. The replay is about to fail. */
	void (*fail)(void);
};

#endif
