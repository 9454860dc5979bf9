// SPDX-License-Identifier: MIT
#include "kernel/user/drain/options.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "kernel/user/drain/util.h"

#define FIRST_CODE 256
#define MOST 0x1p62
#define UNUSED __attribute__((unused))

/* A type of value. @read returns false unless @text is one. */
struct type {
	bool (*read)(const char *text, void *field, struct options *options);
	const char *example;
};

struct rule {
	const char *name, *value;
	unsigned int commands;
	const struct type *type;
	size_t field;
	const char *help; /* NULL for one that only overdub itself gives */
};

/* Returns what follows the number, which is 0 if there is none. */
static const char *read_decimal(const char *text, double *number)
{
	size_t size = strspn(text, "0123456789.");
	char *digits = must(strndup(text, size)), *end;

	*number = strtod(digits, &end);
	*number = *end ? 0 : *number;
	free(digits);
	return text + size;
}

static bool read_size(const char *text, void *field, struct options *options UNUSED)
{
	static const char prefixes[] = "KMGT";
	double number;
	const char *unit = read_decimal(text, &number);
	const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;

	if (prefix)
		number *= 1ull << 10 * (prefix - prefixes + 1), unit++;
	if (number < 1 || number > MOST ||
	    (*unit && strcasecmp(unit, "B") && strcasecmp(unit, "iB")))
		return false;
	*(__u64 *)field = number;
	return true;
}

static bool read_time(const char *text, void *field, struct options *options UNUSED)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = { { "ms", 1e-3 }, { "s", 1 },    { "m", 60 },
		      { "min", 60 },  { "h", 3600 }, { "d", 86400 } };
	double number;
	const char *given = read_decimal(text, &number);

	for_each(unit, units, ARRAY_SIZE(units))
	{
		double time = number * unit->seconds * SECOND;

		if (!strcmp(given, unit->name) && time >= MILLISECOND && time < MOST)
			return (*(__s64 *)field = time);
	}
	return false;
}

/* A number alone could be either. */
static bool read_last(const char *text, void *field UNUSED, struct options *options)
{
	options->last_time = options->last_size = 0;
	return read_time(text, &options->last_time, options) ||
	       (text[strspn(text, "0123456789.")] && read_size(text, &options->last_size, options));
}

static bool read_whole(const char *text, __u64 *number)
{
	*number = strtoull(text, NULL, 10);
	return *text && !text[strspn(text, "0123456789")];
}

static bool read_count(const char *text, void *field, struct options *options UNUSED)
{
	return read_whole(text, field) && *(__u64 *)field;
}

static bool read_int(const char *text, void *field, struct options *options UNUSED)
{
	__u64 number;

	return read_whole(text, &number) && number <= INT_MAX && (*(int *)field = number, true);
}

static bool read_pid(const char *text, void *field, struct options *options)
{
	return read_int(text, field, options) && *(pid_t *)field;
}

static bool read_text(const char *text, void *field, struct options *options UNUSED)
{
	return **(const char **)memcpy(field, &text, sizeof(text));
}

static bool read_another(const char *text, void *field, struct options *options)
{
	char **end = *(char ***)field;

	while (*end)
		end++;
	return read_text(text, end, options);
}

static bool read_recorder(const char *text, void *field, struct options *options)
{
	return read_text(text, field, options) &&
	       (!strcmp(text, "auto") || !strcmp(text, "user") || !strcmp(text, "kernel"));
}

static bool read_occasion(const char *text, void *field, struct options *options UNUSED)
{
	return (*(bool *)field = !strcmp(text, "failure")) || !strcmp(text, "exit");
}

static bool read_level(const char *text, void *field, struct options *options UNUSED)
{
	return levels_find(text, field);
}

static const struct type a_level = { read_level,
				     "x86-64, x86-64-v2, x86-64-v3, x86-64-v4, common or native" };
static const struct type a_size = { read_size, "a size such as 500K, 16M or 2G" },
			 a_time = { read_time, "a time such as 30s, 5m, 12h or 7d" },
			 an_end = { read_last, "a time such as 30s or 5m, or a size such as 500M" },
			 a_count = { read_count, "a number of runs, 1 or more" },
			 a_descriptor = { read_int, "a descriptor" },
			 a_pid = { read_pid, "a process id" }, a_path = { read_text, "a path" },
			 paths = { read_another, "a path" },
			 a_recorder = { read_recorder, "auto, user or kernel" },
			 an_occasion = { read_occasion, "exit or failure" };

#define AT(field) offsetof(struct options, field)

/* clang-format off */
static const struct rule rules[] = {
	{ "output", "DIR", RECORD | SERVE, &a_path, AT(output), "Save here, and not in the store. Also -o." },
	{ "last", "TIME|SIZE", RECORD, &an_end, 0, "Keep the start-up and this much of the end: 5m, 500M." },
	{ "save-on", "exit|failure", RECORD, &an_occasion, AT(only_failure), "With failure, keep no run that exits with 0." },
	{ "pid", "PID", RECORD, &a_pid, AT(pid), "Record a running process, until Ctrl-C." },
	{ "for", "TIME", RECORD, &a_time, AT(duration), "With --pid, stop after this long." },
	{ "max-size", "SIZE", RECORD, &a_size, AT(max_size), "Stop recording at this size, such as 16M." },
	{ "snapshot", "PATH", RECORD, &paths, AT(snapshots), "Also store this file or directory. Repeatable." },
	{ "parallel", NULL, RECORD, NULL, AT(parallel), "Let threads run at once. Replay finds their order." },
	{ "chaos", NULL, RECORD, NULL, AT(chaos), "Schedule threads at random, to bring out rare races." },
	{ "until-failure", "N", RECORD, &a_count, AT(runs), "Run up to N times, and keep the first that fails." },
	{ "check", NULL, RECORD, NULL, AT(check), "Log a checksum of memory at each call, for replay." },
	{ "recorder", "auto|user|kernel", RECORD, &a_recorder, AT(recorder), "Where the recorder runs." },
	{ "cpu", "LEVEL", RECORD, &a_level, AT(cpu), "Offer no instructions beyond this: x86-64-v3." },
	{ "store", "DIR", RECORD | REMOVE, &a_path, AT(store), "Use this store, and not the user's." },
	{ "store-size", "SIZE", RECORD | REMOVE, &a_size, AT(store_size), "Remove the store's oldest recordings beyond this." },
	{ "store-age", "TIME", RECORD | REMOVE, &a_time, AT(store_age), "Remove the store's recordings older than this: 7d." },
	{ "help", NULL, RECORD | REMOVE, NULL, AT(help), "Show this." },
	{ "dry-run", NULL, RECORD, NULL, AT(dry_run), NULL },
	{ "engine", "PATH", RECORD, &a_path, AT(engine), NULL },
	{ "facts", "FILE", SERVE, &a_path, AT(facts), NULL },
	{ "socket", "FD", SERVE, &a_descriptor, AT(socket), NULL },
	{ "truncated", NULL, SERVE, NULL, AT(truncated), NULL },
};
/* clang-format on */

void options_list(enum command command)
{
	for_each(rule, rules, ARRAY_SIZE(rules))
	{
		char *usage = text_of("--%s %s", rule->name, rule->value ?: "");

		if (rule->commands & command && rule->help)
			printf("  %-28s %s\n", usage, rule->help);
		free(usage);
	}
}

static bool apply(const struct rule *rule, struct options *options)
{
	void *field = (char *)options + rule->field;

	if (!rule->type)
		return *(bool *)field = true;
	if (rule->type->read(optarg, field, options))
		return true;
	say("--%s takes %s, not '%s'", rule->name, rule->type->example, optarg);
	return false;
}

bool options_parse(enum command command, int argc, char **argv, struct options *options)
{
	struct option known[ARRAY_SIZE(rules) + 1] = { 0 }, *end = known;

	for_each(rule, rules, ARRAY_SIZE(rules)) if (rule->commands & command) *end++ =
		(struct option){ rule->name, !!rule->type, NULL, FIRST_CODE + rule - rules };
	*options = (struct options){
		.max_size = NO_SIZE_LIMIT, .recorder = "auto", .cpu = CPU_COMMON, .socket = -1
	};
	options->snapshots = must(calloc(argc + 1, sizeof(char *)));
	opterr = 0;
	for (;;) {
		const char *word = argv[optind];
		int code = getopt_long(argc, argv, command == REMOVE ? ":h" : "+:ho:", known, NULL);

		options->operands = argv + optind;
		options->help |= code == 'h';
		if (code == -1 || code == 'h')
			return true;
		if (code == ':')
			say("%s needs a value", argv[optind - 1]);
		else if (code == '?')
			say("%s has no option %s; --help lists them", argv[0],
			    command == REMOVE ? argv[optind - 1] : word);
		if (code == ':' || code == '?' ||
		    !apply(&rules[MAX(code - FIRST_CODE, 0)], options))
			return false;
	}
}
