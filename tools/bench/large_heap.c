// SPDX-License-Identifier: MIT
/*
 * Usage: large_heap MEGABYTES STEPS
 *
 * Fills a heap with noise. Then two threads compute on a small part of it with no system call,
 * beside one that sleeps for 10 ms at a time, all on one processor. Prints the seconds that they
 * took, and the milliseconds by which a sleep was the latest.
 */
#define _GNU_SOURCE
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define HOT_WORDS 4096
#define NAP_MILLISECONDS 10

static long steps;
static volatile int done;
static double latest;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static unsigned long next(unsigned long state)
{
	return state * 6364136223846793005UL + 1442695040888963407UL;
}

static void *compute(void *part)
{
	volatile unsigned long *words = part;
	unsigned long state = 1;

	for (long step = 0; step < steps; step++)
		words[step % HOT_WORDS] = state = next(state);
	return NULL;
}

static void *tick(void *unused)
{
	while (!done) {
		double start = now(), delay;

		usleep(NAP_MILLISECONDS * 1000);
		delay = (now() - start) * 1e3 - NAP_MILLISECONDS;
		latest = delay > latest ? delay : latest;
	}
	return unused;
}

int main(int argc, char **argv)
{
	long words = argc == 3 ? atol(argv[1]) << 17 : 0;
	volatile unsigned long *heap = malloc(words * sizeof(*heap));
	unsigned long state = 1;
	pthread_t other, ticker;
	cpu_set_t one;
	double start;

	if (words <= 0 || !heap)
		errx(2, "usage: large_heap MEGABYTES STEPS");
	steps = atol(argv[2]);
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one))
		err(1, "cannot keep to one processor");
	for (long i = 0; i < words; i++)
		heap[i] = state = next(state);
	start = now();
	if (pthread_create(&ticker, NULL, tick, NULL) ||
	    pthread_create(&other, NULL, compute, (void *)(heap + HOT_WORDS)))
		errx(1, "cannot start a thread");
	compute((void *)heap);
	pthread_join(other, NULL);
	done = 1;
	pthread_join(ticker, NULL);
	printf("%f %f\n", now() - start, latest);
	return 0;
}
