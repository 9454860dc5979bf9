// SPDX-License-Identifier: MIT
/* Workers overwrite each other's updates. -DTRACE prints each, and -DMOVED uses another page. */
#include "cases.h"

#define WORKERS 3
#define ROUNDS 100

static volatile unsigned long *history;

static void *work(void *worker)
{
	for (int round = 0; round < ROUNDS; round++) {
		unsigned long seen = *history;

		usleep(entropy() % 200);
		*history = seen * 7 + (long)worker;
#ifdef TRACE
		fprintf(stderr, "saw %lx\n", seen);
#endif
	}
	return NULL;
}

static void prepare(int flags)
{
	history = map(2 * PAGE, flags | MAP_ANONYMOUS, -1);
#ifdef MOVED
	history += PAGE / sizeof(*history);
#endif
}

CASE(threads)
{
	pthread_t workers[WORKERS];

	prepare(MAP_PRIVATE);
	for (long i = 0; i < WORKERS; i++)
		workers[i] = start(work, (void *)i);
	for (int i = 0; i < WORKERS; i++)
		join(workers[i]);
	say("~%lx", *history);
}

CASE(processes)
{
	pid_t workers[WORKERS];

	prepare(MAP_SHARED);
	for (long i = 0; i < WORKERS; i++)
		workers[i] = IN_CHILD(work((void *)i));
	for (int i = 0; i < WORKERS; i++)
		EXPECT(!reap(workers[i]));
	say("~%lx", *history);
}
