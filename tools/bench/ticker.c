// SPDX-License-Identifier: MIT
/*
 * Usage: ticker MEGABYTES SECONDS
 *
 * Fills a heap. Then it writes to one page after another, with a short sleep after each, and prints
 * the most milliseconds that such a step took.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	long size = argc == 3 ? atol(argv[1]) << 20 : 0;
	volatile char *heap = malloc(size);
	double end, last, longest = 0;

	if (size <= 0 || !heap)
		errx(2, "usage: ticker MEGABYTES SECONDS");
	memset((char *)heap, 1, size);
	last = now();
	end = last + atof(argv[2]);
	for (long at = 0; last < end; at += 4096) {
		double began = last;

		heap[at % size]++;
		usleep(100);
		last = now();
		longest = last - began > longest ? last - began : longest;
	}
	printf("%f\n", longest * 1e3);
	return 0;
}
