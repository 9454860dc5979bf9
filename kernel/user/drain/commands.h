/* SPDX-License-Identifier: MIT */
/* The drain's commands. Each reports its own errors, and returns the exit status. */
#ifndef OD_DRAIN_COMMANDS_H
#define OD_DRAIN_COMMANDS_H

#include <linux/types.h>
#include <stdbool.h>

struct options {
	const char *output;
	char **operands; /* ends with NULL */

	const char *engine; /* the user recorder, unless @kernel */
	bool kernel;
	const char *store; /* see cache.h; or NULL */
	__u64 max_size;
	char **snapshots; /* ends with NULL */
	bool chaos;
	bool check;
	bool parallel;
	bool only_failure; /* a run that exits with 0 leaves no recording */

	int socket;
	const char *facts;
	bool truncated;
};

/* Runs the command in @operands under the engine, until its last descendant has ended. */
int record(const struct options *options);

/* Serves an engine that is replaying, and saves what it logs if there is an @output. */
int serve(const struct options *options);

#endif
