// SPDX-License-Identifier: MIT
/* overdub-drain: writes recordings for the engine. kernel/core/session.h has their protocol. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernel/user/drain/commands.h"
#include "kernel/user/drain/output.h"
#include "kernel/user/drain/sites/sites.h"

static int usage(void)
{
	say("usage: overdub-drain record (--engine PATH [--chaos] [--check] [--parallel] | "
	    "--kernel) --output DIR [--store DIR] [--max-size BYTES] [--snapshot PATH]... "
	    "[--only-failure] -- CMD...");
	say("       overdub-drain serve --socket FD [--output DIR --facts FILE] [--truncated]");
	say("       overdub-drain sites FILE");
	return EXIT_TROUBLE;
}

static bool parse_number(const char *text, __u64 most, __u64 *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, 10);
	if (isdigit((unsigned char)*text) && !*end && !errno && *number <= most)
		return true;
	say("%s is not a number from 0 to %llu", text, most);
	return false;
}

/* @argv starts with the command's name. @options->snapshots has room for @argc paths. */
static bool parse_options(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "chaos", no_argument, NULL, 'c' },
		{ "check", no_argument, NULL, 'C' },
		{ "engine", required_argument, NULL, 'e' },
		{ "facts", required_argument, NULL, 'f' },
		{ "kernel", no_argument, NULL, 'k' },
		{ "max-size", required_argument, NULL, 'm' },
		{ "only-failure", no_argument, NULL, 'F' },
		{ "output", required_argument, NULL, 'o' },
		{ "parallel", no_argument, NULL, 'P' },
		{ "snapshot", required_argument, NULL, 'p' },
		{ "socket", required_argument, NULL, 's' },
		{ "store", required_argument, NULL, 'S' },
		{ "truncated", no_argument, NULL, 't' },
		{ 0 },
	};
	char **snapshot = options->snapshots;
	__u64 number;

	opterr = 0;
	for (;;) {
		switch (getopt_long(argc, argv, "+", known, NULL)) {
		case -1:
			options->operands = argv + optind;
			return true;
		case 'c':
			options->chaos = true;
			break;
		case 'C':
			options->check = true;
			break;
		case 'e':
			options->engine = optarg;
			break;
		case 'f':
			options->facts = optarg;
			break;
		case 'F':
			options->only_failure = true;
			break;
		case 'k':
			options->kernel = true;
			break;
		case 'm':
			if (!parse_number(optarg, NO_SIZE_LIMIT, &options->max_size))
				return false;
			break;
		case 'o':
			options->output = optarg;
			break;
		case 'p':
			*snapshot++ = optarg;
			break;
		case 'P':
			options->parallel = true;
			break;
		case 's':
			if (!parse_number(optarg, INT_MAX, &number))
				return false;
			options->socket = number;
			break;
		case 'S':
			options->store = optarg;
			break;
		case 't':
			options->truncated = true;
			break;
		default:
			return false;
		}
	}
}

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

/* Otherwise the log could become stderr. The program still finds them closed. */
static void occupy_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close(fd);
}

static int dispatch(const char *command, const struct options *options)
{
	const char *operand = options->operands[0];

	if (!strcmp(command, "record") && options->output && operand &&
	    (options->kernel ? !options->chaos && !options->check : !!options->engine))
		return record(options);
	if (!strcmp(command, "serve") && options->socket >= 0 && !operand &&
	    (options->facts || !options->output))
		return serve(options);
	if (!strcmp(command, "sites") && operand && !options->operands[1])
		return print_sites(operand);
	return usage();
}

int main(int argc, char **argv)
{
	struct options options = {
		.max_size = NO_SIZE_LIMIT,
		.snapshots = must(calloc(argc + 1, sizeof(char *))),
		.socket = -1,
	};
	int status;

	occupy_standard_descriptors();
	if (argc > 1 && parse_options(argc - 1, argv + 1, &options))
		status = dispatch(argv[1], &options);
	else
		status = usage();
	free(options.snapshots);
	return status;
}
