// SPDX-License-Identifier: MIT
/* Each case builds up some state, and then checks and prints it until the file "stop" exists. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/rseq.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <x86intrin.h>

#include "cases.h"
#include "filters.h"

#define LARGE (1 << 20)

static bool goes_on(long round)
{
	bool stops = !access("stop", F_OK);

	dprintf(1, "%ld\n", round);
	usleep(2000);
	return !stops;
}

static long microseconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

CASE(memory)
{
	long *heap = calloc(LARGE, 1),
	     *hidden = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*hidden = 7;
	CHECK(madvise(hidden, 4096, MADV_DONTFORK));
	for (long round = 0; goes_on(round); round++) {
		EXPECT(*hidden == 7 && heap[round % 64 * 512]++ == round / 64);
		CHECK(mprotect(hidden, 4096, PROT_NONE));
		usleep(2000);
		CHECK(mprotect(hidden, 4096, PROT_READ));
		dprintf(1, "%llu %ld\n", __rdtsc(), microseconds());
	}
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long wanted, done;

static void *work(void *unused)
{
	static __thread double own;

	pthread_mutex_lock(&lock);
	while (wanted >= 0) {
		if (done < wanted)
			dprintf(1, "%d did %ld, %f\n", gettid(), ++done, own += 0.5);
		else
			pthread_cond_wait(&changed, &lock);
	}
	pthread_mutex_unlock(&lock);
	return unused;
}

static void want(long count)
{
	pthread_mutex_lock(&lock);
	wanted = count;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
}

static void *do_nothing(void *unused)
{
	return unused;
}

/* glibc's next thread then insists on rseq, as one does that is being made during an attach. */
static void seem_registered(void)
{
	int *cpu = (int *)((char *)__builtin_thread_pointer() + __rseq_offset) + 1;

	if (__rseq_size && *cpu < 0)
		*cpu = 0;
}

CASE(threads)
{
	pthread_t workers[3], brief;

	for (int i = 0; i < 3; i++)
		EXPECT(!pthread_create(&workers[i], NULL, work, NULL));
	for (long round = 0; goes_on(round); round++) {
		want(round);
		seem_registered();
		EXPECT(!pthread_create(&brief, NULL, do_nothing, NULL) &&
		       !pthread_join(brief, NULL));
	}
	want(-1);
	for (int i = 0; i < 3; i++)
		EXPECT(!pthread_join(workers[i], NULL));
}

static volatile long spins;

static void *spin(void *unused)
{
	while (spins >= 0)
		__atomic_add_fetch(&spins, 1, __ATOMIC_RELAXED);
	return unused;
}

CASE(computing)
{
	pthread_t other;

	EXPECT(!pthread_create(&other, NULL, spin, NULL));
	while (goes_on(spins))
		;
	dprintf(1, "stopped\n");
	spins = -(1l << 60);
	EXPECT(!pthread_join(other, NULL));
}

CASE(processes)
{
	long *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
	     round;
	int there[2], back[2], status;

	CHECK(pipe(there));
	CHECK(pipe(back));
	if (!fork()) {
		close(there[1]);
		while (read(there[0], &round, sizeof(round)) > 0)
			EXPECT((*shared)++ == round && write(back[1], "", 1) == 1);
		exit(3);
	}
	for (round = 0; goes_on(round); round++) {
		EXPECT(write(there[1], &round, sizeof(round)) > 0 &&
		       read(back[0], &status, 1) == 1);
		EXPECT(*shared == round + 1 &&
		       (round % 16 || system("exit 5") == W_EXITCODE(5, 0)));
	}
	close(there[1]);
	EXPECT(wait(&status) > 0 && WEXITSTATUS(status) == 3);
}

static volatile long alarms;

static void count_alarm(int signal)
{
	alarms += signal == SIGALRM;
}

CASE(signals)
{
	static char stack[1 << 16];
	sigset_t blocked;

	CHECK(sigaltstack(&(stack_t){ stack, 0, sizeof(stack) }, NULL));
	CHECK(sigaction(SIGALRM,
			&(struct sigaction){ .sa_handler = count_alarm,
					     .sa_flags = SA_ONSTACK | SA_RESTART },
			NULL));
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 3000 }, { 0, 3000 } }, NULL));
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	raise(SIGUSR1);
	while (goes_on(alarms))
		EXPECT(!sigpending(&blocked) && sigismember(&blocked, SIGUSR1));
}

CASE(files)
{
	int log = open("log", O_WRONLY | O_CREAT | O_TRUNC, 0600),
	    table = open("table", O_RDWR | O_CREAT | O_TRUNC, 0600);
	int program = open(arguments[0], O_RDONLY), counter = eventfd(0, 0),
	    epoll = epoll_create1(0);
	struct epoll_event event = { EPOLLIN, { .u64 = 7 } };
	long *mapped;
	char byte;

	CHECK(ftruncate(table, 4096));
	mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, table, 0);
	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, counter, &event));
	for (long round = 0; goes_on(round); round++) {
		EXPECT((*mapped)++ == round && dprintf(log, "%ld\n", round) > 0);
		EXPECT(read(program, &byte, 1) >= 0 && !eventfd_write(counter, 1));
		EXPECT(epoll_wait(epoll, &event, 1, -1) == 1 && event.data.u64 == 7);
	}
}

CASE(timeouts)
{
	int epoll = epoll_create1(0);

	for (long round = 0; goes_on(round); round++) {
		long start = microseconds();

		EXPECT(!poll(NULL, 0, 30) && !usleep(30000) &&
		       !epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, 30));
		EXPECT(microseconds() - start >= 90000);
	}
}

CASE(no_room_for_a_signal)
{
	CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 0, 0 }));
	for (long round = 0; goes_on(round); round++)
		;
}

CASE(filtered)
{
	forbid(SYS_clone, SECCOMP_RET_KILL_PROCESS, 0);
	for (long round = 0; goes_on(round); round++)
		;
}

CASE(long_write)
{
	static char bytes[LARGE / 4];
	int ends[2];

	CHECK(pipe(ends));
	if (!fork()) {
		close(ends[1]);
		while (read(ends[0], bytes, 16384) > 0)
			usleep(5000);
		exit(0);
	}
	for (long round = 0; goes_on(round); round++)
		EXPECT(write(ends[1], bytes, sizeof(bytes)) == sizeof(bytes));
	close(ends[1]);
	wait(NULL);
}
