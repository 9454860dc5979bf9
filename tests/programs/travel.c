// SPDX-License-Identifier: MIT
/* Programs to debug. The tests name their functions and variables. */
#include "cases.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

static long total, rounds;
static char input[8];
static struct {
	long words[40];
} large;
static __thread long own = 7;

__attribute__((noinline)) static void add(long amount)
{
	total += amount;
}

__attribute__((used)) static long meddle(long amount)
{
	dprintf(1, "meddled %d\n", open("/meddled", O_CREAT | O_WRONLY, 0600));
	return total += amount;
}

CASE(count)
{
	for (rounds = 0; rounds < 1000; rounds++) {
		add(rounds);
		large.words[33] = rounds / 600;
		getppid();
	}
	CHECK(read(0, input, sizeof(input) - 1));
	say("%ld %s", total, input);
}

/* No event comes between its rounds. */
CASE(compute)
{
	for (rounds = 0; rounds < 3000000; rounds++)
		add(1);
	say("%ld", total);
}

static void *work(void *number)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	own = (long)number;
	for (int i = 0; i < 20; i++) {
		pthread_mutex_lock(&lock);
		add(1);
		dprintf(1, "thread %ld\n", own);
		pthread_mutex_unlock(&lock);
		usleep(100);
	}
	return NULL;
}

CASE(threads)
{
	pthread_t threads[3];

	for (long i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, work, (void *)i + 1);
	for (long i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

static long *shared;

CASE(processes)
{
	int file = CHECK(open("mapped", O_CREAT | O_RDWR, 0600));

	CHECK(write(file, &(long){ 5 }, sizeof(long)));
	shared = mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	for (rounds = 0; rounds < 3; rounds++) {
		reap(IN_CHILD(*shared += 10));
		add(*shared);
	}
	say("%ld", total);
}

CASE(exec)
{
	add(1);
	execl(arguments[0], arguments[0], "count", NULL);
}

/* Each round changes all of its memory. */
CASE(churn)
{
	static char memory[8 << 20];

	for (rounds = 0; rounds < 60; rounds++)
		for (size_t i = 0; i < sizeof(memory); i += 16)
			memory[i]++;
	say("%d", memory[0]);
}
