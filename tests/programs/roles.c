// SPDX-License-Identifier: MIT
/* Workers that each print their own random numbers. With -DHELPER=1, another task starts first. */
#include "cases.h"

#define WORKERS 3

static void *work(void *number)
{
	unsigned long sum = 0;

	for (int i = 0; i < 10; i++)
		sum += entropy();
	say("worker %ld has %lu", (long)number, sum);
	return NULL;
}

static void *help(void *unused)
{
	for (int i = 0; i < 10; i++)
		close(dup(STDIN_FILENO));
	return unused;
}

CASE(threads)
{
	pthread_t threads[WORKERS + 1];

	for (long i = !HELPER; i <= WORKERS; i++)
		EXPECT(!pthread_create(&threads[i], NULL, i ? work : help, (void *)i));
	for (int i = !HELPER; i <= WORKERS; i++)
		pthread_join(threads[i], NULL);
}

CASE(processes)
{
	for (long i = !HELPER; i <= WORKERS; i++) {
		if (CHECK(fork()))
			continue;
		(i ? work : help)((void *)i);
		_exit(0);
	}
	while (wait(NULL) > 0)
		;
}
