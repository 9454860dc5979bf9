// SPDX-License-Identifier: MIT
/* Three threads build each part that is missing. None makes a call, and all are soon done. */
#include <pthread.h>
#include <stdio.h>

#define PARTS 6
#define STEPS 250000

static volatile unsigned long parts[PARTS];
static char builders[3 * PARTS + 1];
static int builds;

static void *build(void *name)
{
	for (int part = 0; part < PARTS; part++) {
		unsigned long state = part + 1;

		if (parts[part])
			continue;
		//+ fprintf(stderr, "%c builds part %d\n", *(char *)name, part);
		for (long step = 0; step < STEPS; step++)
			state ^= (state << 13) + (state >> 7);
		parts[part] = state | 1;
		builders[__atomic_fetch_add(&builds, 1, __ATOMIC_RELAXED)] = *(char *)name;
	}
	return NULL;
}

int main(void)
{
	pthread_t threads[3];

	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, build, &"abc"[i]);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	puts(builders);
	return builds != PARTS;
}
