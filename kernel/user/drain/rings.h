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
#include <sys/types.h>

#include "kernel/core/session.h"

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
void rings_release(__u32 channel, __u32 serial, const struct od_post *post);

#endif
