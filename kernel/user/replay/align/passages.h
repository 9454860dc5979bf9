/* SPDX-License-Identifier: MIT */
/*
 * Keeps times and randomness with the code that read them.
 *
 * A log line reads the clock or draws an id just as the program does, so its read matches, and
 * takes the value that the program's own was to get. That shows only at the next recorded write.
 *
 * A passage is the part of a task's log between two of its writes or waits. If the changed program
 * makes more reads of one kind in it, and adds writes, the surplus is put down to those writes: the
 * reads just before them are strays. One run finds them. In another that is told of them, they are
 * added, and the other reads get the passage's recorded values in order.
 */
#ifndef OD_REPLAY_ALIGN_PASSAGES_H
#define OD_REPLAY_ALIGN_PASSAGES_H

#include "kernel/user/replay/base/world.h"

/* Before the current call is aligned. Sets @task->source and @task->strays. */
void od_assign_value(struct od_task *task);
/* After that. */
void od_follow_passage(struct od_task *task);

#endif
