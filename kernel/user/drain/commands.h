/* SPDX-License-Identifier: MIT */
/* The drain's commands. Each reports its own errors, and returns the exit status. */
#ifndef OD_DRAIN_COMMANDS_H
#define OD_DRAIN_COMMANDS_H

#include "kernel/user/drain/options.h"

/* Does what `overdub record` does. */
int record(struct options *options);

/* Runs the command in @operands under the engine, until its last descendant has ended. */
int record_once(const struct options *options);

/* Runs it until it fails, at most @runs times. */
int record_until_failure(const struct options *options);

/* Records the process @pid, and its descendants. */
int record_running(const struct options *options);

/* Serves an engine that is replaying, and saves what it logs if there is an @output. */
int serve(const struct options *options);

#endif
