// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "kernel/user/drain/commands.h"
#include "kernel/user/drain/output.h"
#include "kernel/user/drain/requests.h"
#include "kernel/user/drain/rings.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/walk.h"
#include "kernel/user/drain/warnings.h"

static bool read_facts(const char *path, struct od_facts *facts)
{
	FILE *file = fopen(path, "re");
	bool whole;

	if (!file) {
		say("cannot read %s: %s", path, strerror(errno));
		return false;
	}
	whole = fread(facts, sizeof(*facts), 1, file) == 1 && getc(file) == EOF;
	if (!whole)
		say("%s does not hold the %zu bytes of a recording's facts", path, sizeof(*facts));
	fclose(file);
	return whole;
}

int serve(const struct options *options)
{
	struct outcome outcome = { 0 };
	struct od_facts facts = { 0 };
	__u32 flags = options->truncated ? OD_SEAL_TRUNCATED : 0;
	sigset_t signals;
	int error;

	/* The caller sends this for a replay that stopped before the program's end. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	warnings_silence();
	walk_name_from_task_root();
	if (options->facts && !read_facts(options->facts, &facts))
		return EXIT_TROUBLE;
	if (options->output && !output_create(options->output, options->max_size, &facts))
		return EXIT_TROUBLE;

	error = shared_open(options->socket, &facts) ?: rings_start(false);
	if (error) {
		say("cannot serve the replay: %s", strerror(-error));
		if (options->output)
			output_remove();
		return EXIT_TROUBLE;
	}
	fcntl(options->socket, F_SETFL, 0); /* The caller may have left it non-blocking. */
	while (requests_serve(options->socket, &outcome))
		;
	rings_finish();
	if (!sigpending(&signals) && sigismember(&signals, SIGUSR1))
		flags |= OD_SEAL_TRUNCATED;
	if (outcome.exited)
		flags |= OD_SEAL_EXITED;
	return output_seal(flags, outcome.status) ? 0 : EXIT_TROUBLE;
}
