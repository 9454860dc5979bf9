// SPDX-License-Identifier: MIT
/*
 * Usage: call_loop getppid|clock_gettime|compute COUNT [armed]
 *
 * Makes one call COUNT times, and prints the nanoseconds that each took. The loop times itself,
 * so that starting the program is not counted. "armed" first turns on Syscall User Dispatch with
 * every call allowed, which is the least that any recorder built on it can cost. "compute" makes
 * no call at all.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

int main(int argc, char **argv)
{
	static const char selector = SYSCALL_DISPATCH_FILTER_ALLOW;
	long count = argc >= 3 ? atol(argv[2]) : 0, start;

	if (argc > 3 && prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector))
		err(1, "cannot arm dispatch");
	start = now();
	if (count > 0 && !strcmp(argv[1], "getppid")) {
		for (long i = 0; i < count; i++)
			getppid();
	} else if (count > 0 && !strcmp(argv[1], "clock_gettime")) {
		for (long i = 0; i < count; i++)
			now();
	} else if (count > 0 && !strcmp(argv[1], "compute")) {
		/* In a table beyond the first cache, the choice of physical pages sets the speed.
		 */
		static volatile unsigned int table[1 << 12];

		for (unsigned long i = 0, x = 1; i < (unsigned long)count; i++)
			table[(x = x * 6364136223846793005 + 1) >> 52] += i;
	} else {
		errx(2, "usage: call_loop getppid|clock_gettime|compute COUNT [armed]");
	}
	printf("%f\n", (double)(now() - start) / count);
	return 0;
}
