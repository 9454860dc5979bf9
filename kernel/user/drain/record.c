// SPDX-License-Identifier: MIT
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/user/drain/commands.h"
#include "kernel/user/drain/device.h"
#include "kernel/user/drain/engine.h"
#include "kernel/user/drain/facts.h"
#include "kernel/user/drain/launch.h"
#include "kernel/user/drain/output.h"
#include "kernel/user/drain/posts.h"
#include "kernel/user/drain/program.h"
#include "kernel/user/drain/recording.h"
#include "kernel/user/drain/requests.h"
#include "kernel/user/drain/rings.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/signals.h"
#include "kernel/user/drain/warnings.h"
#include "kernel/user/drain/window/openings.h"
#include "kernel/user/drain/window/windows.h"
#include "kernel/user/streak.h"

/* On failure, says why and leaves no directory. */
static bool start(const struct options *options, struct launch *launch)
{
	struct od_facts facts;
	int error;

	recording_describe(&facts, options, launch->pid);

	error = (options->kernel ? shared_open_device : shared_open)(launch->socket, &facts);
	if (error) {
		say("cannot share memory with the program: %s%s", strerror(-error),
		    error == -EFBIG ? " (ulimit -f must allow 33 MiB)" : "");
		return false;
	}
	if (!recording_begin(options))
		return false;
	openings_note_standard(getpid());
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
		say("cannot start the engine %s: %s", options->engine ?: "in memory",
		    strerror(-error));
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
	ready = ready ?: posts_attend(watched, count) ?: poll(watched, count, windows_timeout());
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
		if (watched[0].fd >= 0)
			windows_tick(launch, outcome, status);
	}
	return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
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
	windows_finish();
	if (outcome.exec_error) {
		output_remove();
		return program_failed(program, outcome.exec_error);
	}
	if (options->only_failure && !status) {
		output_remove();
		return 0;
	}
	recording_end(options, OD_SEAL_EXITED, status);
	return status < 0 ? EXIT_SIGNALLED - status : status;
}

int record_once(const struct options *options)
{
	char *program;
	int recorder, status = program_find(options->operands[0], &program);

	if (status)
		goto free_program;
	status = EXIT_TROUBLE;

	recorder = options->kernel ? device_open() : engine_open(options->engine);
	if (recorder < 0)
		goto free_program;
	status = run(options, program, recorder);
	close(recorder);
free_program:
	free(program);
	return status;
}
