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

struct items {
	void **of;
	size_t count;
};

static void collect(const void *node, VISIT visit, void *context)
{
	struct items *items = context;

	if (visit == postorder || visit == leaf)
		*APPEND(items->of, items->count) = *(void *const *)node;
}

void set_sweep(void **set, set_order *order, bool (*is_spent)(void *item))
{
	struct items items = { 0 };

	twalk_r(*set, collect, &items);
	for_each(item, items.of, items.count)
	{
		if (is_spent(*item)) {
			tdelete(*item, set, order);
			free(*item);
		}
	}
	free(items.of);
}

void *array_extend(void *array, size_t *count, size_t size)
{
	char **items = array;

	if (!(*count & (*count - 1)))
		*items = must(reallocarray(*items, 2 * *count ?: 1, size));
	return memset(*items + (*count)++ * size, 0, size);
}

char *fd_path(int fd)
{
	struct fd_link link = fd_link(fd);
	char path[PATH_MAX];
	ssize_t size = readlinkat(link.directory, link.name, path, sizeof(path) - 1);

	return must(strndup(path, size < 0 ? 0 : size));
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
