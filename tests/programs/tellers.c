// SPDX-License-Identifier: MIT
/*
 * Two threads lose each other's deposits, since each sleeps between reading the balance and
 * writing it. Each macro is a change.
 */
#include "check.h"

#define DEPOSITS 5

static pthread_mutex_t lock __attribute__((unused)) = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t together;
static volatile int balance;

static void *deposit(void *unused)
{
	pthread_barrier_wait(&together);
	for (int i = 0; i < DEPOSITS; i++) {
		int seen;

#ifdef LOCK
		pthread_mutex_lock(&lock);
#endif
		seen = balance;
#ifdef PRINT
		fprintf(stderr, "saw %d\n", seen);
#endif
#ifndef HURRY
		usleep(20000);
#endif
#ifdef NAP
		usleep(20000);
#endif
		balance = seen + 1;
#ifdef LOCK
		pthread_mutex_unlock(&lock);
#endif
	}
	return unused;
}

static __attribute__((unused)) void *meddle(void *unused)
{
	balance = 0;
	return unused;
}

int main(void)
{
	pthread_t tellers[2];

	pthread_barrier_init(&together, NULL, 2);
	for (int i = 0; i < 2; i++)
		tellers[i] = start(deposit, NULL);
#ifdef MEDDLE
	join(start(meddle, NULL));
#endif
	for (int i = 0; i < 2; i++)
		join(tellers[i]);
	printf("%d\n", balance);
}
