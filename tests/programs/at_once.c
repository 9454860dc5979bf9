// SPDX-License-Identifier: MIT
/* Threads for parallel recordings. VOICE adds prints, and STEP changes what they compute. */
#include <cpuid.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <x86intrin.h>

#include "cases.h"

#define WORKERS 4

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;
static int jobs[2];

static void run_workers(void *(*work)(void *), void (*lead)(void))
{
	pthread_t workers[WORKERS];

	for (long i = 0; i < WORKERS; i++)
		workers[i] = start(work, (void *)i);
	if (lead)
		lead();
	for (int i = 0; i < WORKERS; i++)
		join(workers[i]);
}

static void *take_jobs(void *unused)
{
	for (unsigned char job; read(jobs[0], &job, 1) == 1;) {
		pthread_mutex_lock(&lock);
		total += job + !!getenv("STEP");
		pthread_mutex_unlock(&lock);
		if (getenv("VOICE"))
			dprintf(2, "took %d\n", job);
	}
	return unused;
}

static void give_jobs(void)
{
	unsigned char random[200];

	CHECK(getentropy(random, sizeof(random)));
	for (size_t i = 0; i < sizeof(random); i++)
		CHECK(write(jobs[1], random + i, 1));
	close(jobs[1]);
}

CASE(pool)
{
	CHECK(pipe(jobs));
	run_workers(take_jobs, give_jobs);
	say("%ld", total);
}

static void *race(void *unused)
{
	for (int i = 0; i < 20000000; i++)
		++*(volatile long *)&total;
	return unused;
}

CASE(race_to_stdout)
{
	run_workers(race, NULL);
	say("%ld", total);
}

CASE(race_to_file)
{
	run_workers(race, NULL);
	dprintf(CHECK(creat("total", 0600)), "the sum that the threads came to is %010ld\n", total);
}

/* With RACE, what these leave in the file depends on lost updates. */
static int racy_file(void)
{
	total = 4242;
	if (getenv("RACE"))
		run_workers(race, NULL);
	return CHECK(open("total", O_RDWR | O_CREAT, 0600));
}

CASE(seek_and_write)
{
	int file = racy_file();

	CHECK(lseek(file, total % 100003, SEEK_SET));
	put(file, "here");
}

CASE(copy_a_range)
{
	int file = racy_file(), source = CHECK(open("source", O_RDONLY));

	CHECK(copy_file_range(source, &(off_t){ total % 100003 }, file, NULL, 20, 0));
}

CASE(splice_a_pipe)
{
	int file = racy_file();

	CHECK(pipe(jobs));
	dprintf(jobs[1], "%010ld", total);
	CHECK(splice(jobs[0], NULL, file, NULL, 10, 0));
}

/* Which thread waits for which differs from run to run. */
static void *relay(void *unused)
{
	static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

	for (int i = 0; i < 50; i++) {
		pthread_mutex_lock(&lock);
		long round = total++ / WORKERS;

		pthread_cond_broadcast(&changed);
		while (total / WORKERS == round)
			pthread_cond_wait(&changed, &lock);
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

CASE(rounds)
{
	run_workers(relay, NULL);
	say("%ld", total);
}

static void *read_clocks(void *unused)
{
	unsigned long sum = 0;
	struct timeval day;

	for (int i = 0; i < 5000; i++) {
		CHECK(gettimeofday(&day, NULL));
		sum += day.tv_usec + now() + time(NULL) + __rdtsc() + gettid();
	}
	__atomic_add_fetch(&total, sum, __ATOMIC_RELAXED);
	return unused;
}

CASE(clocks)
{
	run_workers(read_clocks, NULL);
	say("%ld", total);
}

/* Each gets the addresses that another has just moved or unmapped. */
static void *trade_addresses(void *number)
{
	for (int i = 0; i < 1000; i++) {
		void **small = map(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1), **large;

		*small = number;
		large = mremap(small, PAGE, 4 * PAGE, MREMAP_MAYMOVE);
		EXPECT(large != MAP_FAILED && *large == number);
		__atomic_add_fetch(&total, (long)large, __ATOMIC_RELAXED);
		CHECK(munmap(large, 4 * PAGE));
	}
	return NULL;
}

CASE(addresses)
{
	run_workers(trade_addresses, NULL);
	say("%ld", total);
}

/* Neither goes on until it has seen the other run, and they make no call meanwhile. */
static void *meet(void *number)
{
	static atomic_long arrived;

	for (arrived++; arrived < WORKERS;)
		;
	return number;
}

CASE(meeting)
{
	run_workers(meet, NULL);
}

static void *be_busy(void *unused)
{
	struct timespec used = { 0 };

	while (used.tv_nsec < 300000000 && !used.tv_sec) {
		for (volatile int i = 0; i < 100000; i++)
			;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
	return unused;
}

CASE(busy)
{
	run_workers(be_busy, NULL);
}

static unsigned int (*generated_features)(void);

static void generate(void)
{
	static const unsigned char code[] = {
		0x53, /* push %rbx */
		0x6a, 1, /* push $1 */
		0x58, /* pop %rax */
		0x0f, 0xa2, /* cpuid */
		0x89, 0xc8, /* mov %ecx, %eax */
		0x5b, /* pop %rbx */
		0xc3, /* ret */
	};

	generated_features = executable(code, sizeof(code));
}

static void *ask_for_rdrand(void *when)
{
	say("%s: %s", (char *)when, generated_features() & bit_RDRND ? "shown" : "hidden");
	return NULL;
}

CASE(generated_cpuid)
{
	generate();
	ask_for_rdrand("at first");
	join(start(ask_for_rdrand, "in a new thread"));
	for (int i = 0; i < 5000; i++)
		getppid();
	ask_for_rdrand("much later");
	generate();
	ask_for_rdrand("in new code");
}
