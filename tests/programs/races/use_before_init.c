// SPDX-License-Identifier: MIT
/* A worker trusts that its table is filled by the time that it has warmed up. */
#include <pthread.h>
#include <stdio.h>

#define ENTRIES 100000

static volatile int table[ENTRIES];

static void *work(void *missing)
{
	for (volatile long step = 0; step < 4 * ENTRIES; step++)
		;
	//+ fprintf(stderr, "the last entry is %d\n", table[ENTRIES - 1]);
	for (long i = 0; i < ENTRIES; i++)
		*(long *)missing += !table[i];
	return NULL;
}

int main(void)
{
	pthread_t thread;
	long missing = 0;

	pthread_create(&thread, NULL, work, &missing);
	//+ fprintf(stderr, "filling\n");
	for (long i = 0; i < ENTRIES; i++)
		table[i] = i * i % 1009 + 1;
	pthread_join(thread, NULL);
	printf("%ld\n", missing);
	return missing != 0;
}
