// SPDX-License-Identifier: MIT
/*
 * Usage: call_loop getppid|clock_gettime COUNT
 *
 * Makes one call COUNT times, and prints the nanoseconds that each took. The loop times itself,
 * so that starting the program is not counted.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
	long count = argc == 3 ? atol(argv[2]) : 0;
	long start = now();

	if (count > 0 && !strcmp(argv[1], "getppid")) {
		for (long i = 0; i < count; i++)
			getppid();
	} else if (count > 0 && !strcmp(argv[1], "clock_gettime")) {
		for (long i = 0; i < count; i++)
			now();
	} else {
		errx(2, "usage: call_loop getppid|clock_gettime COUNT");
	}
	printf("%f\n", (double)(now() - start) / count);
	return 0;
}
