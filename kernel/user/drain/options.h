/* SPDX-License-Identifier: MIT */
/* The command line. */
#ifndef OD_DRAIN_OPTIONS_H
#define OD_DRAIN_OPTIONS_H

#include <linux/types.h>
#include <stdbool.h>
#include <sys/types.h>

#include "kernel/user/drain/levels.h"

#define NO_SIZE_LIMIT (~0ull)

enum command {
	RECORD = 1,
	REMOVE = 2,
	SERVE = 4,
	SITES = 8
};

/* Times are in nanoseconds. Any field is 0 or NULL unless it is given. */
struct options {
	char **operands; /* ends with NULL */
	const char *output;
	const char *store;
	__u64 store_size;
	__s64 store_age;

	const char *engine; /* in place of the one that is built in */
	const char *recorder;
	bool kernel;
	enum cpu_level cpu; /* or CPU_COMMON */
	__u64 max_size; /* or NO_SIZE_LIMIT */
	char **snapshots; /* ends with NULL */
	bool chaos, check, parallel;
	bool only_failure; /* a run that exits with 0 leaves no recording */
	__u64 runs;
	__s64 last_time;
	__u64 last_size;
	pid_t pid;
	__s64 duration;
	bool help;
	bool dry_run; /* only checks the options */

	int socket; /* or -1 */
	const char *facts;
	bool truncated;
};

/* @argv starts with the command's name. On failure, says why. */
bool options_parse(enum command command, int argc, char **argv, struct options *options);

/* Prints those of @command that are for users. */
void options_list(enum command command);

#endif
