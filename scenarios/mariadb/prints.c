// SPDX-License-Identifier: MIT
/* Preloaded, this adds a print to the server wherever it renames or removes a file. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define original(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))

int rename(const char *from, const char *to)
{
	fprintf(stderr, "trace: rename %s to %s\n", from, to);
	return original(rename)(from, to);
}

int unlinkat(int directory, const char *path, int flags)
{
	fprintf(stderr, "trace: remove %s\n", path);
	return original(unlinkat)(directory, path, flags);
}

int unlink(const char *path)
{
	fprintf(stderr, "trace: remove %s\n", path);
	return original(unlink)(path);
}
