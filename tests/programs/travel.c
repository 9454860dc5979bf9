// SPDX-License-Identifier: MIT
/* Programs to debug. The tests name their functions and variables. */
#include "cases.h"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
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

static void *name_itself(void *barrier)
{
	pthread_setname_np(pthread_self(), "<own> & name");
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	return NULL;
}

CASE(names)
{
	pthread_barrier_t barrier;
	pthread_t threads[2];

	pthread_barrier_init(&barrier, NULL, 3);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, name_itself, &barrier);
	pthread_barrier_wait(&barrier);
	pthread_setname_np(threads[1], "given");
	add(1);
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

CASE(late_thread)
{
	pthread_t thread;

	for (rounds = 0; rounds < 5; rounds++)
		add(rounds);
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
}

CASE(spawn)
{
	char *words[] = { arguments[0], "count", NULL };
	pid_t child;

	CHECK(-posix_spawn(&child, words[0], NULL, NULL, words, environ));
	reap(child);
	add(-1);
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
