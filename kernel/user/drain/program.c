// SPDX-License-Identifier: MIT
#include "kernel/user/drain/program.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/user/drain/util.h"

int program_failed(const char *name, int error)
{
	say("cannot run %s: %s", name, strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

/* Returns 0 or a positive errno. */
static int check_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? EISDIR : EACCES;
	return eaccess(path, X_OK) ? errno : 0;
}

/* The first executable file of that name; failing that, the first file; failing that, NULL. */
static char *search(const char *name)
{
	char *list = must(strdup(getenv("PATH") ?: _PATH_DEFPATH)), *best = NULL;

	for (char *rest = list, *directory; (directory = strsep(&rest, ":"));) {
		char *path = text_of("%s/%s", *directory ? directory : ".", name);
		int error = check_executable(path);

		if (!error || (!best && error == EACCES && !eaccess(path, F_OK))) {
			free(best);
			best = path;
		} else {
			free(path);
		}
		if (!error)
			break;
	}
	free(list);
	return best;
}

/* What is not an ELF file is the engine's to judge. */
static const char *why_unsupported(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf64_Ehdr header = { 0 };
	ssize_t size;

	if (fd < 0)
		return NULL;
	size = read(fd, &header, sizeof(header));
	close(fd);
	if (size < (ssize_t)offsetof(Elf64_Ehdr, e_version) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG))
		return NULL;
	if (header.e_ident[EI_CLASS] == ELFCLASS32)
		return "a 32-bit program";
	return header.e_machine == EM_X86_64 ? NULL : "built for another processor";
}

int program_find(const char *name, char **path)
{
	const char *reason;
	int error;

	*path = strchr(name, '/') ? must(strdup(name)) : search(name);
	if (!*path) {
		say("%s: command not found", name);
		return EXIT_NOT_FOUND;
	}
	error = check_executable(*path);
	if (error)
		return program_failed(*path, error);
	reason = why_unsupported(*path);
	if (reason) {
		say("cannot record %s: it is %s, and only x86-64 is supported", *path, reason);
		return EXIT_TROUBLE;
	}
	return 0;
}
