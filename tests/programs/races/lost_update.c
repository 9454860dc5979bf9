// SPDX-License-Identifier: MIT
/* Two threads increment one counter, with a window of two instructions. */
#include <pthread.h>
#include <stdio.h>

#define BATCHES 8
#define STEPS 500000

static volatile long counter;

static void *count(void *unused)
{
	for (int batch = 0; batch < BATCHES; batch++) {
		//+ fprintf(stderr, "batch %d at %ld\n", batch, counter);
		for (long step = 0; step < STEPS; step++)
			counter++;
	}
	return unused;
}

int main(void)
{
	pthread_t threads[2];

	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, count, NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", counter);
	return counter != 2 * BATCHES * STEPS;
}
