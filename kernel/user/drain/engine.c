// SPDX-License-Identifier: MIT
#include "kernel/user/drain/engine.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernel/user/drain/util.h"
#include "kernel/user/executable.h"

extern const char engine_start[], engine_end[];

__asm__(".section .rodata\n"
	"engine_start: .incbin \"" ENGINE_PATH "\"\n"
	"engine_end:\n"
	".previous");

/* Linux executes no file that is open for writing. */
static int open_built_in(void)
{
	int memory = executable_memfd("overdub-recorder");
	ssize_t size = engine_end - engine_start;
	struct fd_link link;
	int engine;

	if (memory < 0 || write(memory, engine_start, size) != size ||
	    fcntl(memory, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW))
		return -1;
	link = fd_link(memory);
	engine = openat(link.directory, link.name, O_RDONLY | O_CLOEXEC);
	close(memory);
	return engine;
}

int engine_open(const char *path)
{
	int engine = path ? open(path, O_RDONLY | O_CLOEXEC) : open_built_in();

	if (engine < 0)
		say("cannot open the engine %s: %s", path ?: "in memory", strerror(errno));
	return engine;
}
