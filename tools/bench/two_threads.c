// SPDX-License-Identifier: MIT
/*
 * Usage: two_threads ROUNDS
 *
 * Two threads compute on their own stacks, with a call after each round. Prints the seconds that
 * they took, so that starting the program is not counted.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define STEPS_PER_ROUND 250000

static long rounds;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static void *compute(void *unused)
{
	volatile unsigned long state = 1;

	for (long round = 0; round < rounds; round++) {
		for (int step = 0; step < STEPS_PER_ROUND; step++)
			state = state * 6364136223846793005UL + 1;
		getppid();
	}
	return unused;
}

int main(int argc, char **argv)
{
	double start = now();
	pthread_t other;

	rounds = argc == 2 ? atol(argv[1]) : 0;
	if (rounds <= 0)
		errx(2, "usage: two_threads ROUNDS");
	if (pthread_create(&other, NULL, compute, NULL))
		errx(1, "cannot start a thread");
	compute(NULL);
	pthread_join(other, NULL);
	printf("%f\n", now() - start);
	return 0;
}
