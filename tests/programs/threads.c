// SPDX-License-Identifier: MIT
/* Ways for threads to meet and to end. */
#include "cases.h"

#include <semaphore.h>

#define WORKERS 4
#define ROUNDS 50

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static volatile unsigned long order, count;

static void run_workers(void *(*work)(void *))
{
	pthread_t workers[WORKERS];

	for (long i = 0; i < WORKERS; i++)
		workers[i] = start(work, (void *)i);
	for (int i = 0; i < WORKERS; i++)
		join(workers[i]);
	say("~ order %lx", order);
}

static void update(void *worker)
{
	unsigned long seen = order;

	CHECK(sched_yield());
	order = seen * 5 + (long)worker;
}

static void *race(void *worker)
{
	for (int i = 0; i < ROUNDS; i++)
		update(worker);
	return NULL;
}

CASE(data_race)
{
	run_workers(race);
}

static void *take_turns(void *worker)
{
	for (int i = 0; i < ROUNDS; i++) {
		pthread_mutex_lock(&mutex);
		while (count % 2 != (long)worker % 2)
			EXPECT(!pthread_cond_wait(&changed, &mutex));
		update(worker);
		count++;
		pthread_cond_broadcast(&changed);
		pthread_mutex_unlock(&mutex);
	}
	return NULL;
}

CASE(condition)
{
	run_workers(take_turns);
	say("count %lu", count);
}

static void *meet(void *worker)
{
	for (int i = 0; i < ROUNDS; i++) {
		if (pthread_barrier_wait(&barrier))
			count++;
		update(worker);
	}
	return NULL;
}

CASE(barrier)
{
	pthread_barrier_init(&barrier, NULL, WORKERS);
	run_workers(meet);
	say("count %lu", count);
}

CASE(timed_wait)
{
	unsigned long end = now() + 2000000;
	struct timespec deadline = { end / 1000000000, end % 1000000000 };
	int error;

	pthread_mutex_lock(&mutex);
	error = pthread_cond_clockwait(&changed, &mutex, CLOCK_MONOTONIC, &deadline);
	say("%s, on time: %d", strerrorname_np(error), now() >= end);
}

static void *survive(void *first)
{
	join((pthread_t)first);
	say("~ alone %lx", entropy());
	return NULL;
}

CASE(main_exits_first)
{
	start(survive, (void *)pthread_self());
	pthread_exit(NULL);
}

static void *block(void *unused)
{
	int ends[2];

	CHECK(pipe(ends));
	return (void *)get(ends[0]);
}

static void *quit(void *unused)
{
	usleep(1000);
	exit(7);
}

CASE(exit_from_a_thread)
{
	say("status %d", reap(IN_CHILD(start(block, NULL), start(quit, NULL), block(NULL))));
}

CASE(cancel)
{
	pthread_t thread = start(block, NULL);

	usleep(1000);
	EXPECT(!pthread_cancel(thread));
	say("cancelled: %d", join(thread) == PTHREAD_CANCELED);
}

CASE(setuid_reaches_every_thread)
{
	start(block, NULL);
	say("result %d", setuid(getuid()));
}

struct robust {
	pthread_mutex_t mutex;
	sem_t held;
};

static struct robust *make_robust(void)
{
	struct robust *robust = shared_page();
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(&robust->mutex, &attributes);
	sem_init(&robust->held, 1, 0);
	return robust;
}

static void *hold(void *argument)
{
	struct robust *robust = argument;

	EXPECT(!pthread_mutex_lock(&robust->mutex));
	sem_post(&robust->held);
	usleep(1000);
	return NULL;
}

static void inherit(struct robust *robust)
{
	say("lock: %s", strerrorname_np(pthread_mutex_lock(&robust->mutex)));
}

CASE(robust_mutex_of_a_thread)
{
	struct robust *robust = make_robust();

	start(hold, robust);
	CHECK(sem_wait(&robust->held));
	inherit(robust);
}

CASE(robust_mutex_of_a_process)
{
	struct robust *robust = make_robust();
	pid_t child = IN_CHILD(hold(robust));

	CHECK(sem_wait(&robust->held));
	inherit(robust);
	say("status %d", reap(child));
}

CASE(robust_mutex_of_a_killed_process)
{
	struct robust *robust = make_robust();
	pid_t child = IN_CHILD(hold(robust), pause());

	CHECK(sem_wait(&robust->held));
	CHECK(kill(child, SIGKILL));
	inherit(robust);
	say("status %d", reap(child));
}

static void *update_under_the_mutex(void *worker)
{
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < ROUNDS; i++) {
		unsigned long seen;

		EXPECT(!pthread_mutex_lock(&mutex));
		seen = count;
		update(worker);
		usleep(50);
		count = seen + 1;
		EXPECT(!pthread_mutex_unlock(&mutex));
	}
	return NULL;
}

CASE(priority_inheriting_mutex)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	EXPECT(!pthread_mutex_init(&mutex, &attributes));
	pthread_barrier_init(&barrier, NULL, WORKERS);
	run_workers(update_under_the_mutex);
	say("count %lu", count);
}

/* One thread's new mapping often lands where another's has just been. */
static void *map_and_unmap(void *worker)
{
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < ROUNDS; i++) {
		size_t size = (16 + i % 3 * 48) * PAGE;
		char *bytes = map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1), mark = 1 + (long)worker;

		EXPECT(!bytes[0] && !bytes[size - 1]);
		memset(bytes, mark, size);
		update(worker);
		EXPECT(bytes[0] == mark && bytes[size - 1] == mark);
		CHECK(munmap(bytes, size));
	}
	return NULL;
}

CASE(unmap_races_with_map)
{
	pthread_barrier_init(&barrier, NULL, WORKERS);
	run_workers(map_and_unmap);
}

static void *create_and_close(void *unused)
{
	for (int i = 0; i < 500; i++)
		CHECK(close(create("/dev/null")));
	return NULL;
}

CASE(creation_races_with_close)
{
	pthread_t threads[6];

	for (int i = 0; i < 6; i++)
		threads[i] = start(create_and_close, NULL);
	for (int i = 0; i < 6; i++)
		join(threads[i]);
	say("done");
}
