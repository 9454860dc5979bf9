// SPDX-License-Identifier: MIT
/* Ends before its thread has had a turn, as a rule. With JOIN, a change, it waits for the thread.
 */
#include "check.h"

static volatile int ran;

static void *run(void *unused)
{
	ran = 1;
	return unused;
}

int main(void)
{
	pthread_t thread = start(run, NULL);

	for (unsigned long began = now(); now() < began + 3000000;)
		getppid();
#ifdef JOIN
	join(thread);
#endif
	(void)thread;
	_exit(ran);
}
