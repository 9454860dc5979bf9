// SPDX-License-Identifier: MIT
/* Works out what an exec would run, while it can still fail without harm. */
#include "kernel/user/elf.h"
#include "kernel/user/cpu.h"

#define LINE_MAX 256
#define MAX_SCRIPTS 5

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

/* Splits "#!interpreter argument". Returns how many of the two there are. */
static int read_script(int fd, char *words[2])
{
	char *line = od_scratch(LINE_MAX + 8), *end;
	long size = od_sys(pread64, fd, line, LINE_MAX - 1);

	if (size < 2 || line[0] != '#' || line[1] != '!')
		return 0;
	for (end = line + 2; end < line + size && *end && *end != '\n';)
		end++;
	while (is_blank(end[-1]))
		end--;
	*end = '\0';
	for (line += 2; is_blank(*line);)
		line++;
	words[0] = line;
	while (*line && !is_blank(*line))
		line++;
	if (!*line)
		return !!*words[0];
	for (*line++ = '\0'; is_blank(*line);)
		line++;
	words[1] = line;
	return 2;
}

static void prepend(struct od_program *program, const char *word)
{
	memmove(program->words + 1, program->words, program->word_count++ * sizeof(word));
	program->words[0] = word;
}

static int open_interpreter(struct od_program *program, int (*open_path)(const char *path))
{
	char *path = od_scratch(OD_PATH_MAX);
	int fd;

	if (!od_elf_interpreter(&program->elf, path))
		return 0;
	fd = open_path(path);
	if (fd < 0)
		return fd;
	return od_elf_read(&program->interpreter, fd) ? -ELIBBAD : 0;
}

int od_program_find(struct od_program *program, int fd, const char *name,
		    int (*open_path)(const char *path))
{
	program->word_count = 0;
	program->interpreter.fd = -1;
	for (int depth = 0; fd >= 0; depth++) {
		int error = od_elf_read(&program->elf, fd);
		char *words[2];
		int count = error == -ENOEXEC ? read_script(fd, words) : 0;

		if (!error)
			error = open_interpreter(program, open_path);
		if (!error)
			return 0;
		od_program_close(program);
		if (!count || depth == MAX_SCRIPTS)
			return count ? -ELOOP : error;
		if (!depth)
			prepend(program, name);
		while (count--)
			prepend(program, words[count]);
		fd = open_path(words[0]);
	}
	return fd;
}

void od_program_close(struct od_program *program)
{
	od_sys(close, program->elf.fd);
	if (program->interpreter.fd >= 0)
		od_sys(close, program->interpreter.fd);
}

char **od_peek_list(__u64 address, int spare, __u64 *count)
{
	__u64 pointer = address;
	char **list;

	for (*count = 0; pointer; *count += !!pointer)
		if (od_peek(&pointer, address + *count * sizeof(pointer), sizeof(pointer)))
			return NULL;
	list = od_scratch((spare + *count + 2) * sizeof(*list));
	if (!list || od_peek(list + spare, address, *count * sizeof(*list)))
		return NULL;
	list[spare + *count] = list[spare + *count + 1] = NULL;
	return list + spare;
}
