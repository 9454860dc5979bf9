// SPDX-License-Identifier: MIT
/*
 * A reader trusts that a sleep gives the writer time enough. It does, unless the writer stalls
 * between its two stores.
 */
#include "check.h"

#define ROUNDS 32

static volatile int begun, finished;

static void *writer(void *unused)
{
	begun = 1;
	for (int i = 0; i < ROUNDS; i++)
		getppid();
	finished = 1;
	return NULL;
}

int main(void)
{
	pthread_t thread = start(writer, NULL);
	bool torn;

	while (!begun)
		usleep(100);
	usleep(500);
	torn = !finished;
	join(thread);
	say(torn ? "torn" : "whole");
}
