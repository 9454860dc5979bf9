// SPDX-License-Identifier: MIT
/* Threads, a child, and one bug for each letter on stdin. A plain build gets away with them all. */
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;

static void *work(void *number)
{
	for (int i = 0; i < 20; i++) {
		pthread_mutex_lock(&lock);
		total = total * 3 % 1000003 + (long)number;
		pthread_mutex_unlock(&lock);
		usleep(100);
	}
	return NULL;
}

/* Its block is no leak, but only this thread's stack says so. */
static void *hold(void *unused)
{
	char *volatile block = malloc(1234);

	pause();
	return block;
}

static __attribute__((noinline)) void misbehave(int letter)
{
	volatile int large = INT_MAX;
	char *volatile block = malloc(64);

	if (letter == 'o')
		large += letter;
	if (letter == 'w')
		block[64] = 1;
	if (letter != 'l')
		free(block);
	block = NULL;
}

static __attribute__((noinline)) void scrub_stack(void)
{
	volatile char bytes[8192];

	for (int i = 0; i < sizeof(bytes); i++)
		bytes[i] = 0;
}

int main(void)
{
	pthread_t threads[3];

	if (!fork())
		exit(0);
	wait(NULL);
	for (long i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, i ? work : hold, (void *)i);
	for (int i = 1; i < 3; i++)
		pthread_join(threads[i], NULL);
	for (int letter; (letter = getchar()) != EOF;)
		misbehave(letter);
	scrub_stack();
	printf("%ld\n", total);
}
