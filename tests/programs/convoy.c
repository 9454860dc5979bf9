/*
 * Usage: convoy NAPS
 *
 * One thread computes with no system call, until the other has taken that many of the shortest
 * naps.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int computes, done;

static void *compute(void *unused)
{
	for (computes = 1; !done;)
		;
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 2 || pthread_create(&thread, NULL, compute, NULL))
		return 2;
	while (!computes)
		usleep(1000);
	for (int left = atoi(argv[1]); left; left--)
		usleep(1);
	done = 1;
	return pthread_join(thread, NULL);
}
