// SPDX-License-Identifier: MIT
/* Prints where the loader put things, and what it told the program. */
#include "check.h"

#include <sys/auxv.h>

static __thread int local;

int main(int argc, char **argv)
{
	char path[200] = "";

	CHECK(readlink("/proc/self/exe", path, sizeof(path) - 1));
	say("runs %s as %s", path, argv[0]);
	for (int i = 1; i < argc; i++)
		say("argument [%s]", argv[i]);
	say("input %s", get(STDIN_FILENO));
	say("~ code %p, stack %p, thread %p", main, path, &local);
	say("~ heap %p, large %p", malloc(1), malloc(1 << 22));
	say("~ vdso %lx, random %lx", getauxval(AT_SYSINFO_EHDR), entropy());
}
