// SPDX-License-Identifier: MIT
#include "tests/checked/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const struct unit_case __start_cases[], __stop_cases[];

const char *__asan_default_options(void)
{
	return "detect_leaks=0:handle_abort=1";
}

void fail(const char *file, int line, const char *text)
{
	fprintf(stderr, "%s:%d: %s\n", file, line, text);
	abort();
}

void expect_equal(const char *file, int line, const char *text, long found, long wanted)
{
	if (found == wanted)
		return;
	fprintf(stderr, "%s:%d: %s is %ld, and should be %ld\n", file, line, text, found, wanted);
	abort();
}

__u64 below(__u64 limit)
{
	return ((__u64)random() << 31 | random()) % limit;
}

int main(int argc, char **argv)
{
	for (const struct unit_case *entry = __start_cases; entry < __stop_cases; entry++) {
		if (argc == 2 && !strcmp(entry->name, argv[1])) {
			entry->run();
			return 0;
		}
	}
	fail(__FILE__, __LINE__, "there is no such case");
}
