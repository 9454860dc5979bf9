// SPDX-License-Identifier: MIT
/*
 * overdub-drain: writes recordings for the engine. kernel/core/session.h has their protocol.
 *
 * It is static and has the engine built in, so that it can stand in for `overdub` where there is no
 * Python.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernel/user/drain/commands.h"
#include "kernel/user/drain/shelf.h"
#include "kernel/user/drain/sites/sites.h"
#include "kernel/user/drain/util.h"

#define EXIT_BAD_INPUT 2

static int print_sites(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct sites sites = { 0 };
	int error = fd < 0 ? -errno : sites_find(fd, &sites);

	if (error) {
		say("cannot scan %s: %s", path, strerror(-error));
		return EXIT_TROUBLE;
	}
	for (size_t i = 0; i < sites.count; i++)
		printf("%#llx\n", sites.offsets[i]);
	free(sites.offsets);
	return 0;
}

static int remove_recordings(const struct options *options)
{
	bool has_limit = options->store_size || options->store_age, removed = true;

	if (!*options->operands && !has_limit) {
		say("name the recordings to remove, or give --store-age or --store-size");
		return EXIT_BAD_INPUT;
	}
	if (options->store && access(options->store, F_OK)) {
		say("there is no store at %s", options->store);
		return EXIT_BAD_INPUT;
	}
	for (char **name = options->operands; *name; name++)
		removed &= shelf_remove(options, *name);
	return shelf_trim(options, NULL) && removed ? 0 : EXIT_BAD_INPUT;
}

static int help(enum command command)
{
	if (command == RECORD)
		puts("Usage: overdub record [OPTIONS] -- CMD...\n"
		     "       overdub record [OPTIONS] --pid PID\n\n"
		     "Run a command, recording it and all its descendants.\n"
		     "Exits as the command did, or with 125 if the recording could not start.\n");
	else
		puts("Usage: overdub rm [OPTIONS] [REC]...\n\n"
		     "Remove recordings: those named, and those beyond the store's limits.\n");
	options_list(command);
	return 0;
}

/* Otherwise the log could become stderr. The program still finds them closed. */
static void occupy_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close(fd);
}

static int usage(void)
{
	say("this file has two of overdub's commands: record and rm. Each explains itself with "
	    "--help");
	return EXIT_TROUBLE;
}

static enum command command_named(const char *name)
{
	static const char *const names[] = { "record", "rm", "serve", "sites" };

	for (size_t i = 0; name && i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return 1 << i;
	return 0;
}

int main(int argc, char **argv)
{
	static struct options options;
	enum command command = command_named(argc ? argv[1] : NULL);
	const char *operand;

	occupy_standard_descriptors();
	if (!command)
		return usage();
	if (!options_parse(command, argc - 1, argv + 1, &options))
		return command == REMOVE ? EXIT_BAD_INPUT : EXIT_TROUBLE;
	operand = options.operands[0];
	if (options.help)
		return help(command);
	if (command == RECORD)
		return record(&options);
	if (command == REMOVE)
		return remove_recordings(&options);
	if (command == SERVE && options.socket >= 0 && !operand &&
	    (options.facts || !options.output))
		return serve(&options);
	return command == SITES && operand && !options.operands[1] ? print_sites(operand) : usage();
}
