// SPDX-License-Identifier: MIT
/* An auditor adds up two accounts while money is on its way between them. */
#include <pthread.h>
#include <stdio.h>

#define STEPS 2000000

static volatile long from = STEPS, to;

static void *transfer(void *unused)
{
	//+ fprintf(stderr, "transfers begin\n");
	for (long step = 1; step <= STEPS; step++) {
		from = STEPS - step;
		to = step;
	}
	return unused;
}

int main(void)
{
	pthread_t thread;
	long wrong = 0;

	pthread_create(&thread, NULL, transfer, NULL);
	for (int audit = 0; audit < 4; audit++) {
		//+ fprintf(stderr, "%ld wrong before audit %d\n", wrong, audit);
		for (long step = 0; step < STEPS / 4; step++)
			wrong += from + to != STEPS;
	}
	pthread_join(thread, NULL);
	printf("%ld\n", wrong);
	return wrong != 0;
}
