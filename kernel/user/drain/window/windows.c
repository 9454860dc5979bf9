// SPDX-License-Identifier: MIT
#include "kernel/user/drain/window/windows.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#include "kernel/user/drain/carried.h"
#include "kernel/user/drain/output.h"
#include "kernel/user/drain/rings.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/snapshot.h"
#include "kernel/user/drain/store.h"
#include "kernel/user/drain/tree.h"
#include "kernel/user/drain/warnings.h"
#include "kernel/user/drain/window/cut.h"
#include "kernel/user/drain/window/freezer.h"
#include "kernel/user/drain/window/frozen.h"
#include "kernel/user/drain/window/prologue.h"

#define LOOK_PERIOD 20 /* milliseconds */

/* The whole program waits for a task that is late, so patience grows only as attempts fail. */
#define FIRST_PATIENCE (100 * MILLISECOND)
#define MOST_DOUBLINGS 4
#define DELAY_PER_PATIENCE 10
#define QUIET_FAILURES 2
#define MOST_FIRST_FAILURES 4

/* A reader of the current log keeps its files, for at most so many periods. */
#define MOST_REPRIEVES 10

static const struct options *settings; /* NULL without windows */
static enum {
	NO_NEXT,
	FILLING,
	COMPLETE
} next;
static __s64 beginning, first_beginning, last_cut, not_before;
static __u64 growth_at_cut;
static int failures;

bool windows_start(const struct options *options)
{
	last_cut = now(CLOCK_MONOTONIC);
	beginning = options->pid ? 0 : last_cut;
	if (!options->pid && !options->last_time && !options->last_size)
		return true;
	settings = options;
	freeze->expected = true;
	trees[0]->logs = options->pid ? 0 : trees[0]->logs;
	return options->pid || output_begin(STARTUP_LOG, &session->facts);
}

int windows_timeout(void)
{
	__s64 left;

	if (!settings || !output_active())
		return -1;
	if (next == FILLING || settings->last_size || settings->pid)
		return LOOK_PERIOD;
	left = MAX(last_cut + settings->last_time, not_before) - now(CLOCK_MONOTONIC);
	return MIN(MAX(left, 0), 60 * SECOND) / MILLISECOND + 1;
}

__s64 windows_beginning(void)
{
	return beginning;
}

__s64 windows_first_beginning(void)
{
	return first_beginning;
}

bool windows_have_failed(void)
{
	return !beginning && (failures >= MOST_FIRST_FAILURES || !output_active());
}

static bool is_due(void)
{
	__s64 time = now(CLOCK_MONOTONIC);

	if (next == FILLING || time < not_before || windows_have_failed())
		return false;
	return !beginning || (settings->last_time && time - last_cut >= settings->last_time) ||
	       (settings->last_size && output_growth() - growth_at_cut >= settings->last_size);
}

static __s64 patience(void)
{
	return FIRST_PATIENCE << MIN(failures, MOST_DOUBLINGS);
}

static void abandon(void)
{
	rings_await_helpers(0);
	output_abandon();
	tree_clear(trees[1]);
	frozen_reset(0);
	next = NO_NEXT;
}

static void fail(const char *reason)
{
	not_before = now(CLOCK_MONOTONIC) + (beginning ? DELAY_PER_PATIENCE : 1) * patience();
	failures += !!reason;
	if (reason && beginning && failures == QUIET_FAILURES + 1)
		say("warning: the recording grows until a snapshot succeeds: %s", reason);
	else if (reason && !beginning && failures == MOST_FIRST_FAILURES)
		say("cannot take a snapshot: %s", reason);
	abandon();
}

static void delete_old_files(void)
{
	static int reprieves;
	int files = output_files_directory();

	if (flock(files, LOCK_EX | LOCK_NB) && reprieves++ < MOST_REPRIEVES)
		return;
	reprieves = 0;
	store_sweep(store_cuts());
	flock(files, LOCK_UN);
}

static void promote(void)
{
	struct tree *old = trees[0];

	if (!output_promote())
		return;
	next = NO_NEXT;
	beginning = last_cut;
	first_beginning = first_beginning ?: beginning;
	tree_clear(old);
	trees[0] = trees[1];
	trees[1] = old;
	trees[0]->logs = CURRENT_LOG;
	rings_note_promotion();
	delete_old_files();
}

static void review(void)
{
	if (next != NO_NEXT && rings_copying() == COPYING_FAILED) {
		fail("a process ended while its memory was copied");
	} else if (next == FILLING && rings_copying() == COPIED) {
		prologue_finish();
		rings_flush();
		frozen_reset(0);
		malloc_trim(0);
		failures = 0;
		next = COMPLETE;
		if (!beginning)
			promote();
	}
}

static void keep_startup(void)
{
	int fd = output_finish_startup();

	if (fd >= 0)
		carried_keep_startup(fd);
}

/* No request is served until the snapshot's paths are logged, so the program changes none. */
static void take(const struct launch *launch, struct outcome *outcome, int first_status)
{
	__u64 time = freezer_freeze(launch, outcome, patience()) ? cut_make() : 0;

	growth_at_cut = time ? output_growth() : growth_at_cut;
	if (time)
		output_limit_startup(0);
	freezer_thaw();
	if (!time || frozen_failure)
		return fail(frozen_failure);
	keep_startup();
	carried_repeat_startup();
	warnings_carry();
	prologue_begin(time, first_status);
	snapshot_take(settings->snapshots);
	carried_sweep();
	last_cut = time;
	next = FILLING;
}

void windows_tick(const struct launch *launch, struct outcome *outcome, int first_status)
{
	if (!settings || !output_active())
		return;
	review();
	if (!is_due())
		return;
	if (next == COMPLETE)
		promote();
	if (output_active())
		take(launch, outcome, first_status);
}

void windows_finish(void)
{
	if (!settings)
		return;
	if (output_active())
		review();
	abandon();
	close(output_finish_startup());
}
