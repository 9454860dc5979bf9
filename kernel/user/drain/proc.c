// SPDX-License-Identifier: MIT
#include "kernel/user/drain/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *proc_read(size_t *size, const char *format, ...)
{
	char path[PATH_MAX] = "/proc/", *text = NULL;
	size_t room = 0, used = 0;
	va_list args;
	ssize_t got;
	int fd, error;

	va_start(args, format);
	vsnprintf(path + strlen(path), sizeof(path) - strlen(path), format, args);
	va_end(args);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	do {
		if (used + 1 >= room)
			text = must(realloc(text, room = 2 * room ?: 4096));
		got = read(fd, text + used, room - used - 1);
		used += got > 0 ? got : 0;
	} while (got > 0);
	error = errno;
	close(fd);
	if (got < 0) {
		free(text);
		errno = error;
		return NULL;
	}
	text[used] = '\0';
	if (size)
		*size = used;
	return text;
}

__u64 proc_number(const char *text, const char *key, int base, int index)
{
	__u64 number = 0;
	char *at;

	while (text && strncmp(text, key, strlen(key)))
		if ((text = strchr(text, '\n')))
			text++;
	for (at = text ? (char *)text + strlen(key) : NULL; at && index >= 0; index--)
		number = strtoull(at, &at, base);
	return number;
}

char proc_state(pid_t tid)
{
	char *text = proc_read(NULL, "%d/task/%d/stat", tid, tid);
	const char *end_of_name = text ? strrchr(text, ')') : NULL;
	char state = end_of_name && end_of_name[1] ? end_of_name[2] : 0;

	free(text);
	return state;
}

pid_t proc_parent(pid_t pid)
{
	char *text = proc_read(NULL, "%d/stat", pid);
	const char *end_of_name = text ? strrchr(text, ')') : NULL;
	pid_t parent = 0;

	if (end_of_name)
		sscanf(end_of_name, ") %*c %d", &parent);
	free(text);
	return parent;
}

__u64 proc_auxv(pid_t pid, __u64 type)
{
	size_t size = 0;
	__u64(*entries)[2] = (void *)proc_read(&size, "%d/auxv", pid), value = 0;

	for (size_t i = 0; i < size / sizeof(*entries); i++)
		value = entries[i][0] == type ? entries[i][1] : value;
	free(entries);
	return value;
}

bool proc_has_ended(pid_t tid)
{
	return strchr("ZX", proc_state(tid));
}
