// SPDX-License-Identifier: MIT
#include "kernel/user/drain/util.h"

#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#define MAX_MESSAGE 10000

/* Returns the size of the character at @text, or 0 if a terminal might do more than show it. */
static size_t printable_size(const char *text)
{
	static locale_t unicode;
	mbstate_t state = {};
	locale_t before;
	wchar_t character;
	size_t size;

	if (!(*text & 0x80))
		return *text >= ' ' && *text != 0x7f;
	if (!unicode)
		unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	before = uselocale(unicode);
	size = mbrtowc(&character, text, strlen(text), &state);
	/* Those with no width include the ones that turn the direction of writing. */
	if (size > MB_LEN_MAX || wcwidth(character) <= 0)
		size = 0;
	uselocale(before);
	return size;
}

bool is_printable(const char *text)
{
	size_t size;

	while ((size = printable_size(text)))
		text += size;
	return !*text;
}

void say(const char *format, ...)
{
	char text[MAX_MESSAGE], shown[4 * MAX_MESSAGE], *end = shown;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	for (const char *at = text; *at;) {
		size_t size = printable_size(at);

		if (size)
			end = mempcpy(end, at, size);
		else
			end += sprintf(end, "\\x%02x", (unsigned char)*at);
		at += size ?: 1;
	}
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
	static int directory = -1;
	struct fd_link link;

	if (directory < 0)
		directory = open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
	link.directory = directory;
	snprintf(link.name, sizeof(link.name), "%d", fd);
	return link;
}
