/* SPDX-License-Identifier: MIT */
/* Unit tests of the engine's code. A program's argument names the CASE that it runs. */
#ifndef OD_TESTS_UNIT_H
#define OD_TESTS_UNIT_H

#include <linux/types.h>

struct unit_case {
	const char *name;
	void (*run)(void);
};

#define CASE(name)                                                                                 \
	static void case_##name(void);                                                             \
	static const struct unit_case entry_##name                                                 \
		__attribute__((used, section("cases"))) = { #name, case_##name };                  \
	static void case_##name(void)

#define EXPECT(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define EXPECT_EQUAL(a, b) expect_equal(__FILE__, __LINE__, #a, (long)(a), (long)(b))

/* The engine's headers are the kernel's, and do not mix with the C library's. */
void fail(const char *file, int line, const char *text) __attribute__((noreturn));
void expect_equal(const char *file, int line, const char *text, long found, long wanted);
/* The same numbers in every run. */
__u64 below(__u64 limit);

#define ONE_OF(...)                                                                                \
	({                                                                                         \
		const __u64 choices[] = { __VA_ARGS__ };                                           \
		choices[below(sizeof(choices) / sizeof(*choices))];                                \
	})

#endif
