/*
 * Takes what its argument names, 16 MB or one process at a time: COUNT times, which is 1 unless
 * the build says otherwise. It never goes past a bound that a test machine can bear.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef COUNT
#define COUNT 1
#endif
#define STEP (16 << 20)

static char zeros[STEP];

int main(int argc, char **argv)
{
	const char *what = argv[argc - 1];
	int fd = strcmp(what, "memfd") ? creat("out", 0644) : memfd_create("held", 0);

	for (int i = 0; i < COUNT; i++) {
		if (!strcmp(what, "memory"))
			memset(mmap(NULL, STEP, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
			       STEP);
		else if (strcmp(what, "processes") ? write(fd, zeros, STEP) < 0 : !fork())
			return COUNT > 1 ? pause() : 0;
	}
	while (COUNT > 1)
		__asm__ volatile("");
	return 0;
}
