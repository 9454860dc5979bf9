/* SPDX-License-Identifier: MIT */
/*
 * Moves events from the tasks' rings to the log.
 *
 * A thread polls the rings and raises the heartbeat, so neither waits for a file to be copied.
 * Once the session has stopped, what the rings held is logged and all later bytes are dropped.
 */
#ifndef OD_DRAIN_RINGS_H
#define OD_DRAIN_RINGS_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "kernel/user/postbox.h"

/* @local: the channels' pids are in the drain's namespace. Returns 0 or a negative errno. */
int rings_start(bool local);

/* While the thread that started them serves a request, the heartbeat lasts only as it works. */
void rings_note_serving(bool now_serving);

/* Has the rings that are filling emptied now. */
void rings_hurry(void);

/* Empties every ring, and writes a mark. */
void rings_flush(void);

/* Ends the thread, then flushes. */
void rings_finish(void);

/* Whether a channel names this process, or did a moment ago. */
bool rings_know_process(pid_t pid);

/* Whether a channel is @pid's at this moment. */
bool rings_serve_process(pid_t pid);

/* The file of a task's post is stored, so the events that name it may be logged. */
void rings_release(const struct od_post *post);

/* The rest is for snapshots: see kernel/user/freeze.h. */

/* The tasks of the next log. */
struct cut {
	__u32 base;
	__u32 *carried; /* in rising order */
	size_t count;
};

struct route {
	__u32 channel; /* a helper's */
	__u32 task;
};

enum copying {
	COPYING,
	COPIED,
	COPYING_FAILED /* the next log is of no use */
};

/* The helpers of @attempt, or of none, wait for routes. All others' pages are dropped. */
void rings_await_helpers(__u32 attempt);

/* Takes over @cut.carried. */
void rings_cut(struct cut cut);

/* The helpers' pages may follow what the next log has of those tasks. */
void rings_route(const struct route *routes, size_t count);
enum copying rings_copying(void);

/* The next log has become the current one. */
void rings_note_promotion(void);

#endif
