/*
 * One thread ticks every 10 ms. Before the other prints, it waits NAPS times for SECONDS, on a
 * condition that nobody signals.
 */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static void *tick(void *unused)
{
	while (!usleep(10000))
		;
	return unused;
}

int main(void)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t never = PTHREAD_COND_INITIALIZER;
	struct timespec until = { time(NULL), 0 };
	pthread_t ticker;

	pthread_create(&ticker, NULL, tick, NULL);
	usleep(30000);
	pthread_mutex_lock(&lock);
	for (int i = 0; i < NAPS; i++) {
		until.tv_sec += SECONDS;
		pthread_cond_timedwait(&never, &lock, &until);
	}
	puts("done");
	return 0;
}
