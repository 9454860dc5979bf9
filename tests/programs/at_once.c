// SPDX-License-Identifier: MIT
/* Threads for parallel recordings. VOICE adds prints, and STEP changes what they compute. */
#include <stdatomic.h>

#include "cases.h"

#define WORKERS 4

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;
static int jobs[2];

static void run_workers(void *(*work)(void *), void (*lead)(void))
{
	pthread_t workers[WORKERS];

	for (long i = 0; i < WORKERS; i++)
		workers[i] = start(work, (void *)i);
	if (lead)
		lead();
	for (int i = 0; i < WORKERS; i++)
		join(workers[i]);
}

static void *take_jobs(void *unused)
{
	for (unsigned char job; read(jobs[0], &job, 1) == 1;) {
		pthread_mutex_lock(&lock);
		total += job + !!getenv("STEP");
		pthread_mutex_unlock(&lock);
		if (getenv("VOICE"))
			dprintf(2, "took %d\n", job);
	}
	return unused;
}

static void give_jobs(void)
{
	unsigned char random[200];

	CHECK(getentropy(random, sizeof(random)));
	for (size_t i = 0; i < sizeof(random); i++)
		CHECK(write(jobs[1], random + i, 1));
	close(jobs[1]);
}

CASE(pool)
{
	CHECK(pipe(jobs));
	run_workers(take_jobs, give_jobs);
	say("%ld", total);
}

static void *race(void *unused)
{
	for (int i = 0; i < 20000000; i++)
		++*(volatile long *)&total;
	return unused;
}

CASE(race_to_stdout)
{
	run_workers(race, NULL);
	say("%ld", total);
}

CASE(race_to_file)
{
	run_workers(race, NULL);
	dprintf(CHECK(creat("total", 0600)), "the sum that the threads came to is %010ld\n", total);
}

/* Neither goes on until it has seen the other run, and they make no call meanwhile. */
static void *meet(void *number)
{
	static atomic_long arrived;

	for (arrived++; arrived < WORKERS;)
		;
	return number;
}

CASE(meeting)
{
	run_workers(meet, NULL);
}

static void *be_busy(void *unused)
{
	struct timespec used = { 0 };

	while (used.tv_nsec < 300000000 && !used.tv_sec) {
		for (volatile int i = 0; i < 100000; i++)
			;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
	return unused;
}

CASE(busy)
{
	run_workers(be_busy, NULL);
}
