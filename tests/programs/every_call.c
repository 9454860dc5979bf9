// SPDX-License-Identifier: MIT
/*
 * every_call CALLS file|pipe: with CHANGED in its environment, makes each call that the file CALLS
 * lists, in a process and a folder of its own, and prints what came of it.
 *
 * A line is a label, the call's number and six arguments. An argument is a number, or a letter:
 * f for a descriptor, p for a path, s for a string, i for zeros to be read, o for room to be
 * written, and l for the length of that room.
 */
#include "check.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#define UNTOUCHED 0xa5
#define ROOM 64

static unsigned char buffers[6][4 * PAGE] __attribute__((aligned(PAGE)));

static void interrupt(int number, siginfo_t *info, void *context)
{
}

/* A call that waits is cut short. */
static void start_ticking(void)
{
	struct itimerspec often = { { 0, 20000000 }, { 0, 20000000 } };
	timer_t timer;

	handle(SIGALRM, interrupt, 0);
	CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timer));
	CHECK(timer_settime(timer, 0, &often, NULL));
}

static int open_descriptor(const char *kind)
{
	int file = create("path0"), ends[2];

	put(file, "some text");
	CHECK(lseek(file, 2, SEEK_SET));
	if (!strcmp(kind, "file"))
		return file;
	CHECK(pipe(ends));
	put(ends[1], "some text");
	return ends[0];
}

static long argument(const char *word, unsigned char *buffer, int fd, int *paths)
{
	switch (*word) {
	case 'f':
		return fd;
	case 'p':
		sprintf((char *)buffer, "path%d", (*paths)++);
		return (long)buffer;
	case 's':
		return (long)strcpy((char *)buffer, "user.name");
	case 'o':
		return (long)memset(buffer, UNTOUCHED, PAGE);
	case 'l':
		*(int *)buffer = ROOM;
		return (long)buffer;
	case 'i':
		return (long)buffer;
	}
	return strtol(word, NULL, 0);
}

static const char *describe(const unsigned char *buffer)
{
	bool zeros = false;

	for (int i = 0; i < PAGE; i++) {
		if (buffer[i] && buffer[i] != UNTOUCHED)
			return " written";
		zeros |= !buffer[i];
	}
	return zeros ? " zeros" : " untouched";
}

static void try(const char *label, long number, char words[6][24], const char *kind)
{
	int fd = open_descriptor(kind), paths = 0;
	pid_t self = getpid();
	char stored[80] = "";
	long args[6], result;

	for (int i = 0; i < 6; i++)
		args[i] = argument(words[i], buffers[i], fd, &paths);
	start_ticking();
	result = syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
	if ((number == SYS_clone || number == SYS_fork) && getpid() != self)
		_exit(0);
	for (int i = 0; i < 6 && result != -1; i++)
		if (*words[i] == 'o')
			strcat(stored, describe(buffers[i]));
	say("%s %s%s", label,
	    result == -1 ? strerrorname_np(errno)
	    : result	 ? "nonzero"
			 : "0",
	    stored);
}

int main(int argc, char **argv)
{
	char label[64], words[6][24];
	FILE *calls = argc == 3 ? fopen(argv[1], "r") : NULL;
	long number;

	EXPECT(calls);
	while (fscanf(calls, "%63s %ld %23s %23s %23s %23s %23s %23s", label, &number, words[0],
		      words[1], words[2], words[3], words[4], words[5]) == 8) {
		pid_t child;
		int status;

		if (!getenv("CHANGED"))
			continue;
		CHECK(mkdir(label, 0700));
		child = IN_CHILD(CHECK(chdir(label)), try(label, number, words, argv[2]));
		/* One that has asked to be traced stops at the next tick. */
		while (RETRY(waitpid(child, &status, 0)) && WIFSTOPPED(status))
			kill(child, SIGKILL);
	}
	return 0;
}
