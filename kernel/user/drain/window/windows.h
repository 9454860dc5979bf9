/* SPDX-License-Identifier: MIT */
/*
 * Keeps the end of a run, by taking snapshots.
 *
 * Each snapshot begins the next log. When the one after it is due, that log is as long as was asked
 * for, and replaces the current one. So the current log holds between one period and two.
 */
#ifndef OD_DRAIN_WINDOWS_H
#define OD_DRAIN_WINDOWS_H

#include "kernel/user/drain/commands.h"
#include "kernel/user/drain/launch.h"
#include "kernel/user/drain/requests.h"

/* Comes after output_create(). A program that runs already needs a snapshot at once. */
bool windows_start(const struct options *options);

/* Milliseconds until windows_tick() has something to do, or -1. */
int windows_timeout(void);

/* @first_status is as a wait gives it, if the first process has ended. */
void windows_tick(const struct launch *launch, struct outcome *outcome, int first_status);

/* When the current log began, or 0 if there is none yet. */
__s64 windows_beginning(void);

/* Likewise, for the first log that was ever current. */
__s64 windows_first_beginning(void);

/* Whether there is none, and will be none. It has said why. */
bool windows_have_failed(void);

/* Comes after rings_finish(). */
void windows_finish(void);

#endif
