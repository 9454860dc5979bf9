// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/user/drain/cache.h"
#include "kernel/user/drain/commands.h"
#include "kernel/user/drain/device.h"
#include "kernel/user/drain/facts.h"
#include "kernel/user/drain/launch.h"
#include "kernel/user/drain/output.h"
#include "kernel/user/drain/probe.h"
#include "kernel/user/drain/program.h"
#include "kernel/user/drain/requests.h"
#include "kernel/user/drain/rings.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/signals.h"
#include "kernel/user/drain/snapshot.h"
#include "kernel/user/drain/warnings.h"
#include "kernel/user/streak.h"

#define SHELL_SAFE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+.,:/@%"

static bool snapshots_exist(char *const *paths)
{
	struct stat status;

	for (; *paths; paths++) {
		if (lstat(*paths, &status)) {
			say("cannot snapshot %s: %s", *paths, strerror(errno));
			return false;
		}
	}
	return true;
}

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

/* On failure, says why and leaves no directory. */
static bool start(const struct options *options, struct launch *launch)
{
	struct od_facts facts;
	int error;

	facts_gather(&facts, launch->pid, options->kernel ? OD_RECORDER_KERNEL : OD_RECORDER_USER);
	if (options->chaos)
		facts.flags |= OD_FACTS_CHAOS;
	if (options->check)
		facts.flags |= OD_FACTS_CHECKED;
	if (options->parallel)
		facts.flags |= OD_FACTS_PARALLEL;
	raise_limits();

	error = (options->kernel ? shared_open_device : shared_open)(launch->socket, &facts);
	if (error) {
		say("cannot share memory with the program: %s%s", strerror(-error),
		    error == -EFBIG ? " (ulimit -f must allow 33 MiB)" : "");
		return false;
	}
	session->obstacles = probe_obstacles();
	if (!output_create(options->output, options->max_size, &facts))
		return false;
	cache_open(options->store);
	if (!snapshot_take(options->snapshots))
		goto remove_output;
	if (facts_offer_hidden_features(&facts))
		warnings_add("replay may not be exact if the program uses rdrand, rdseed or rdpid: "
			     "this processor cannot hide them from the kernel recorder's programs");
	/* The kernel closes the channel of a task that dies. */
	error = rings_start(!options->kernel);
	if (error) {
		say("cannot start a thread: %s", strerror(-error));
		goto remove_output;
	}
	error = (options->kernel ? device_admit(launch->socket, launch->pid) : 0)
			?: launch_release(launch);
	if (!error)
		return true;

	if (options->kernel)
		say("the kernel's recorder refused: %s", device_explain(error));
	else
		say("cannot start the engine %s: %s", options->engine, strerror(-error));
	rings_finish();
remove_output:
	output_remove();
	return false;
}

static int await_work(struct pollfd *watched, size_t count)
{
	static struct od_streak streak;
	__s64 deadline = now(CLOCK_MONOTONIC) + OD_SHORT_WAIT;
	int ready = 0;

	while (!ready && od_streak_is_on(&streak) && now(CLOCK_MONOTONIC) < deadline)
		ready = poll(watched, count, 0);
	ready = ready ?: poll(watched, count, -1);
	od_streak_note(&streak, now(CLOCK_MONOTONIC) < deadline);
	return ready;
}

/* Returns the first process's status, negative for a signal, once every task has ended. */
static int attend(const struct launch *launch, int signals, struct outcome *outcome)
{
	struct pollfd watched[] = {
		{ .fd = launch->socket, .events = POLLIN },
		{ .fd = signals, .events = POLLIN },
	};
	__auto_type serve_one = launch->engine_socket ? requests_serve : requests_serve_device;
	pid_t first = launch->pid;
	int status = 0;

	while (first || watched[0].fd >= 0) {
		if (await_work(watched, ARRAY_SIZE(watched)) < 0)
			continue;
		if (watched[0].revents && !serve_one(launch->socket, outcome)) {
			close(launch->socket);
			watched[0].fd = -1;
		}
		if (watched[1].revents) {
			/* In this order, no SIGCHLD is read without a look at the child. */
			signals_forward(signals, first, launch->engine_socket);
			if (first && waitpid(first, &status, WNOHANG) == first)
				first = 0;
		}
	}
	return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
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

static void summarize(const char *path)
{
	static const char *const units[] = { "kB", "MB", "GB", "TB" };
	double size = output_size() / 1e3;
	char *quoted = quote(path);
	size_t unit = 0;

	for (; size >= 1e3 && unit + 1 < ARRAY_SIZE(units); unit++)
		size /= 1e3;
	say("recorded %s%.1f %s; replay it with: overdub replay %s",
	    output_active() ? "" : "the first ", size, units[unit], quoted);
	free(quoted);
}

/* Threads that wait for their turns could have used the other cores. */
static void advise(void)
{
	__u32 modes = OD_FACTS_PARALLEL | OD_FACTS_CHAOS | OD_FACTS_CHECKED;
	__s64 lasted = now(CLOCK_MONOTONIC) - session->facts.monotonic, waited = session->waited;
	cpu_set_t cores;

	if (session->facts.flags & modes || waited < SECOND || waited < lasted / 4 ||
	    (!sched_getaffinity(0, sizeof(cores), &cores) && CPU_COUNT(&cores) == 1))
		return;
	say("threads waited %.1f s for their turns, in a run of %.1f s: record --parallel lets "
	    "them "
	    "run at once",
	    waited / 1e9, lasted / 1e9);
}

/* @recorder is a descriptor of the engine's file, or of the kernel's device. */
static int run(const struct options *options, const char *program, int recorder)
{
	struct outcome outcome = { 0 };
	struct launch launch;
	int error, signals, status;

	error = (options->kernel ? launch_prepare_device
				 : launch_prepare)(&launch, recorder, program, options->operands);
	if (error) {
		say("cannot start a process: %s", strerror(-error));
		return EXIT_TROUBLE;
	}
	signals = signals_take_over();
	if (signals < 0)
		say("cannot watch for signals: %s", strerror(-signals));
	if (signals < 0 || !start(options, &launch)) {
		launch_cancel(&launch);
		return EXIT_TROUBLE;
	}

	status = attend(&launch, signals, &outcome);
	rings_finish();
	if (outcome.exec_error) {
		output_remove();
		return program_failed(program, outcome.exec_error);
	}
	if (options->only_failure && !status) {
		output_remove();
		return 0;
	}
	/* A log without its seal still replays, and the status stays the program's. */
	output_seal(OD_SEAL_EXITED, status);
	advise();
	summarize(options->output);
	cache_trim();
	return status < 0 ? EXIT_SIGNALLED - status : status;
}

static int open_engine(const char *path)
{
	int engine = open(path, O_RDONLY | O_CLOEXEC);

	if (engine < 0)
		say("cannot open the engine %s: %s", path, strerror(errno));
	return engine;
}

int record(const struct options *options)
{
	char *program;
	int recorder, status = program_find(options->operands[0], &program);

	if (status)
		goto free_program;
	status = EXIT_TROUBLE;
	if (!snapshots_exist(options->snapshots))
		goto free_program;
	recorder = options->kernel ? device_open() : open_engine(options->engine);
	if (recorder < 0)
		goto free_program;
	status = run(options, program, recorder);
	close(recorder);
free_program:
	free(program);
	return status;
}
