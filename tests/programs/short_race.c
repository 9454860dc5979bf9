// SPDX-License-Identifier: MIT
/* Three threads build each part that is missing. None makes a call, and all are done in a moment.
 */
#include "check.h"

#define PARTS 6
#define STEPS 250000

static volatile bool built[PARTS];
static int builds;

static void crunch(void)
{
	for (volatile long step = 0; step < STEPS; step++)
		;
}

static void *build(void *unused)
{
	for (int part = 0; part < PARTS; part++) {
		if (built[part])
			continue;
		crunch();
		built[part] = true;
		__atomic_add_fetch(&builds, 1, __ATOMIC_RELAXED);
	}
	return unused;
}

int main(void)
{
	pthread_t builders[3];

	for (int i = 0; i < 3; i++)
		builders[i] = start(build, NULL);
	for (int i = 0; i < 3; i++)
		join(builders[i]);
	say(builds == PARTS ? "once" : "twice");
}
