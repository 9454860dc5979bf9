// SPDX-License-Identifier: MIT
/* Each thread changes memory after its last call that returns. */
#include "check.h"

static volatile int done;

static void *run(void *unused)
{
	for (int i = 0; i < 8; i++)
		getppid();
	done++;
	pause();
	return unused;
}

int main(void)
{
	for (int i = 1; i <= 20; i++) {
		start(run, NULL);
		while (done < i)
			usleep(10000);
	}
	say("done");
}
