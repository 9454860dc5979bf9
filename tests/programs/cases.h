/* SPDX-License-Identifier: MIT */
/* Makes a program of the CASEs in the file that includes this. Its argument names one to run. */
#pragma once

#include "check.h"

struct test_case {
	const char *name;
	void (*run)(void);
};

#define CASE(name)                                                                                 \
	static void case_##name(void);                                                             \
	static const struct test_case entry_##name                                                 \
		__attribute__((used, section("cases"))) = { #name, case_##name };                  \
	static void case_##name(void)

extern const struct test_case __start_cases[], __stop_cases[];

static char **arguments;

int main(int argc, char **argv)
{
	EXPECT(argc > 1);
	arguments = argv;
	for (const struct test_case *entry = __start_cases; entry < __stop_cases; entry++) {
		if (!strcmp(entry->name, argv[1])) {
			entry->run();
			return 0;
		}
	}
	EXPECT(!"a case of that name");
}
