// SPDX-License-Identifier: MIT
/* Checks what `record` is asked for, and chooses how to do it. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "kernel/user/drain/commands.h"
#include "kernel/user/drain/device.h"
#include "kernel/user/drain/facts.h"
#include "kernel/user/drain/proc.h"
#include "kernel/user/drain/shelf.h"
#include "kernel/user/drain/util.h"

/* The first option that needs threads to take turns, or NULL. */
static const char *needs_turns(const struct options *options)
{
	if (options->chaos || options->check)
		return options->chaos ? "--chaos" : "--check";
	return options->pid ? "--pid" : options->last_time || options->last_size ? "--last" : NULL;
}

static bool level_needs_user_recorder(const struct options *options)
{
	return options->cpu < CPU_COMMON && !facts_can_hide(OD_RECORDER_KERNEL);
}

static const char *find_mistake(const struct options *options)
{
	const char *turns = needs_turns(options);
	char *enclosing = options->output ? shelf_enclosing(options->output) : NULL;

	if (!options->pid == !options->operands[0])
		return options->pid ? "--pid records what runs already, so it takes no command"
				    : "no command to record: give CMD after --, or --pid";
	if (options->duration && !options->pid)
		return "--for goes with --pid";
	if (options->runs && options->pid)
		return "--until-failure runs a command, so it cannot go with --pid";
	if (options->cpu < CPU_COMMON && options->pid)
		return "--cpu cannot go with --pid: a running program has chosen its instructions";
	if (!strcmp(options->recorder, "kernel") && level_needs_user_recorder(options))
		return "--cpu needs the user recorder here: this processor cannot trap cpuid";
	if (turns && !strcmp(options->recorder, "kernel"))
		return text_of(
			"%s needs the user recorder: in the kernel's, threads run in parallel",
			turns);
	if (turns && options->parallel)
		return text_of("%s needs threads that take turns, so it cannot go with --parallel",
			       turns);
	return enclosing ? text_of("cannot write %s: it is inside the recording %s",
				   options->output, enclosing)
			 : NULL;
}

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

static const char *name_of(const struct options *options)
{
	char *name = options->pid ? proc_read(NULL, "%d/comm", options->pid) : NULL;

	return name ? strsep(&name, "\n") : options->operands[0] ?: "process";
}

int record(struct options *options)
{
	const char *mistake = find_mistake(options);
	int status;

	if (mistake)
		say("%s", mistake);
	if (mistake || options->dry_run)
		return mistake ? EXIT_TROUBLE : 0;
	options->kernel = strcmp(options->recorder, "auto")
				  ? !strcmp(options->recorder, "kernel")
				  : !needs_turns(options) && !level_needs_user_recorder(options) &&
					    device_is_there();
	if (options->pid)
		options->cpu = CPU_NATIVE;
	options->parallel &= !options->kernel; /* its threads take no turns anyway */
	options->only_failure |= !!options->runs;
	if (!snapshots_exist(options->snapshots) ||
	    !(options->output = options->output ?: shelf_new_path(options, name_of(options))))
		return EXIT_TROUBLE;

	shelf_trim(options, NULL);
	status = (options->pid	  ? record_running
		  : options->runs ? record_until_failure
				  : record_once)(options);
	shelf_trim(options, options->output);
	return status;
}
