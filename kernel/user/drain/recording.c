// SPDX-License-Identifier: MIT
#include "kernel/user/drain/recording.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "kernel/user/drain/cache.h"
#include "kernel/user/drain/facts.h"
#include "kernel/user/drain/output.h"
#include "kernel/user/drain/probe.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/shelf.h"
#include "kernel/user/drain/snapshot.h"
#include "kernel/user/drain/util.h"
#include "kernel/user/drain/window/windows.h"

#define SHELL_SAFE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+.,:/@%"

/* They were meant for the program, which has its own by now. */
static void raise_limits(void)
{
	static const int resources[] = { RLIMIT_NOFILE, RLIMIT_FSIZE, RLIMIT_CPU,
					 RLIMIT_AS,	RLIMIT_DATA,  RLIMIT_NPROC };
	struct rlimit limit;

	for (size_t i = 0; i < ARRAY_SIZE(resources); i++) {
		if (!getrlimit(resources[i], &limit) && limit.rlim_cur != limit.rlim_max) {
			limit.rlim_cur = limit.rlim_max;
			setrlimit(resources[i], &limit);
		}
	}
}

void recording_describe(struct od_facts *facts, const struct options *options, pid_t pid)
{
	facts_gather(facts, pid, options->kernel ? OD_RECORDER_KERNEL : OD_RECORDER_USER);
	facts->flags = (options->chaos ? OD_FACTS_CHAOS : 0) |
		       (options->check ? OD_FACTS_CHECKED : 0) |
		       (options->parallel ? OD_FACTS_PARALLEL : 0) |
		       (options->pid ? OD_FACTS_ATTACHED : 0);
	facts_describe_processor(facts, options->cpu);
	raise_limits();
}

bool recording_begin(const struct options *options)
{
	session->obstacles = probe_obstacles();
	if (!output_create(options->output, options->max_size,
			   options->pid ? NULL : &session->facts))
		return false;
	cache_open(shelf_cache(options));
	if (windows_start(options) && (options->pid || snapshot_take(options->snapshots)))
		return true;
	output_remove();
	return false;
}

/* The result can be pasted into a shell as one operand. */
static char *quote(const char *path)
{
	const char *prefix = path[0] == '-' ? "./" : "";
	bool escapes = !is_printable(path); /* say() writes those that $'...' reads */
	char *quoted, *end;

	if (!path[strspn(path, SHELL_SAFE)])
		return text_of("%s%s", prefix, path);
	quoted = must(malloc(4 * strlen(path) + sizeof("$'./'")));
	end = quoted + sprintf(quoted, "%s'%s", escapes ? "$" : "", prefix);
	for (; *path; path++) {
		if (escapes)
			end += sprintf(end, strchr("'\\", *path) ? "\\%c" : "%c", *path);
		else
			end += sprintf(end, *path == '\'' ? "'\\''" : "%c", *path);
	}
	strcpy(end, "'");
	return quoted;
}

static void summarize(const char *path, const char *part)
{
	static const char *const units[] = { "kB", "MB", "GB", "TB" };
	double size = output_size() / 1e3;
	char *quoted = quote(path);
	size_t unit = 0;

	for (; size >= 1e3 && unit + 1 < ARRAY_SIZE(units); unit++)
		size /= 1e3;
	say("recorded %s%.1f %s; replay it with: overdub replay %s", part, size, units[unit],
	    quoted);
	free(quoted);
}

/* Threads that wait for their turns could have used the other cores. */
static void advise(void)
{
	__u32 modes = OD_FACTS_PARALLEL | OD_FACTS_CHAOS | OD_FACTS_CHECKED;
	__s64 lasted = now(CLOCK_MONOTONIC) - session->facts.monotonic, waited = session->waited;
	cpu_set_t cores;

	if (session->facts.flags & modes || (freeze && freeze->expected) || waited < SECOND ||
	    waited < lasted / 4 ||
	    (!sched_getaffinity(0, sizeof(cores), &cores) && CPU_COUNT(&cores) == 1))
		return;
	say("threads waited %.1f s for their turns, in a run of %.1f s: record --parallel lets "
	    "them run at once",
	    waited / 1e9, lasted / 1e9);
}

/* A log without its seal still replays, and the status stays the program's. */
void recording_end(const struct options *options, __u32 flags, int status)
{
	bool is_window = windows_first_beginning();

	output_seal(flags, status);
	advise();
	summarize(options->output, options->pid	     ? ""
				   : is_window	     ? "the last "
				   : output_active() ? ""
						     : "the first ");
	cache_trim();
}
