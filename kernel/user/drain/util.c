// SPDX-License-Identifier: MIT
#include "kernel/user/drain/util.h"

#include <search.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_MESSAGE 10000

/* Terminals also obey the C1 controls, 0x80 to 0x9f, both bare and in UTF-8. */
static bool is_control(const unsigned char *at, unsigned char before)
{
	if (*at == 0xc2)
		return at[1] >= 0x80 && at[1] < 0xa0;
	if (*at >= 0x80 && *at < 0xa0)
		return before < 0x80 || before == 0xc2;
	return *at < ' ' || *at == 0x7f;
}

void say(const char *format, ...)
{
	char text[MAX_MESSAGE], shown[4 * MAX_MESSAGE], *end = shown;
	unsigned char before = 0;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	for (const unsigned char *at = (void *)text; *at; before = *at++)
		end += sprintf(end, is_control(at, before) ? "\\x%02x" : "%c", *at);
	*end = '\0';
	dprintf(STDERR_FILENO, "overdub: %s\n", shown);
}

void *must(void *allocation)
{
	if (!allocation) {
		say("out of memory");
		_exit(EXIT_TROUBLE);
	}
	return allocation;
}

char *text_of(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return must(text);
}

void *set_find(void *const *set, const void *key, set_order *order)
{
	void **found = tfind(key, set, order);

	return found ? *found : NULL;
}

void set_add(void **set, void *item, set_order *order)
{
	must(tsearch(item, set, order));
}

struct fd_link fd_link(int fd)
{
	struct fd_link link;

	snprintf(link.path, sizeof(link.path), "/proc/self/fd/%d", fd);
	return link;
}
