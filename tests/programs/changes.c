// SPDX-License-Identifier: MIT
/* Each case is a program and a change to it: build with -DCHANGED=0 and with -DCHANGED=1. */
#include "cases.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>

#define ROUNDS 40

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile int alarms;

CASE(print_of_a_hidden_value)
{
	unsigned long secret = entropy();

	if (CHANGED)
		dprintf(create("revealed"), "%lu", secret);
	say("%lu", secret % 1000003);
}

static void echo_input(size_t step)
{
	char bytes[PAGE];
	long size;

	while ((size = CHECK(read(STDIN_FILENO, bytes, step))))
		CHECK(write(STDOUT_FILENO, bytes, size));
}

CASE(smaller_reads)
{
	echo_input(CHANGED ? 7 : 1000);
}

CASE(larger_reads)
{
	echo_input(CHANGED ? 1000 : 7);
}

CASE(vector_calls)
{
	char bytes[100];
	struct iovec halves[] = { { bytes, 50 }, { bytes + 50, 50 } };
	long size;

	if (!CHANGED)
		return echo_input(sizeof(bytes));
	while ((size = CHECK(readv(STDIN_FILENO, halves, 2))))
		CHECK(writev(STDOUT_FILENO, &(struct iovec){ bytes, size }, 1));
}

static unsigned long read_device(const char *path)
{
	unsigned long value;

	CHECK(read(CHECK(open(path, O_RDONLY)), &value, sizeof(value)));
	return value;
}

CASE(shifted_descriptors)
{
	for (int i = 0; i < 3 * CHANGED; i++)
		CHECK(open("/dev/null", O_RDONLY));
	say("%lx", read_device("/dev/urandom"));
	if (CHANGED)
		CHECK(dup2(STDIN_FILENO, 50));
	say("%s", get(CHANGED ? 50 : STDIN_FILENO));
}

CASE(reordered_start)
{
	unsigned long values[4];

	for (int i = 0; i < 4; i++) {
		int step = CHANGED ? 3 - i : i;

		if (step < 2)
			values[step] = read_device(step ? "/dev/random" : "/dev/urandom");
		else
			values[step] = step == 2 ? entropy() : now();
	}
	say("%lx %lx %lx %lx", values[0], values[1], values[2], values[3]);
}

static void *count_up(void *counter)
{
	for (int i = 0; i < ROUNDS; i++) {
		int seen;

		if (CHANGED)
			pthread_mutex_lock(&mutex);
		seen = *(volatile int *)counter;
		usleep(100);
		*(volatile int *)counter = seen + 1;
		if (CHANGED)
			pthread_mutex_unlock(&mutex);
	}
	return NULL;
}

CASE(added_lock)
{
	int counter = 0;
	pthread_t thread = start(count_up, &counter);

	count_up(&counter);
	join(thread);
	say("lost %d", 2 * ROUNDS - counter);
}

static void *scramble(void *word)
{
	for (int i = 0; i < ROUNDS; i++) {
		unsigned long seen = *(volatile unsigned long *)word;

		CHECK(sched_yield());
		*(volatile unsigned long *)word = seen * 3 + gettid();
	}
	return NULL;
}

CASE(other_layout)
{
	static volatile char padding[1 + CHANGED * 300000];
	unsigned long *word;
	pthread_t thread;
	pid_t child;

	for (int i = 0; i < 5 * CHANGED; i++)
		padding[i] = !malloc(1000 << 2 * i);
	word = (unsigned long *)map((1 + 8 * CHANGED) * PAGE, MAP_SHARED | MAP_ANONYMOUS, -1) +
	       CHANGED * PAGE;
	child = IN_CHILD(scramble(word));
	thread = start(scramble, word);
	scramble(word);
	join(thread);
	say("status %d", reap(child) + padding[0]);
	say("%lx", *word);
}

static void *help(void *unused)
{
	for (int i = 0; i < 3; i++) {
		usleep(100);
		put(STDERR_FILENO, "helping\n");
	}
	return NULL;
}

static void work(void)
{
	for (int i = 0; i < 3; i++)
		say("%lx", entropy());
}

static void work_with_thread(bool helped)
{
	pthread_t thread = helped ? start(help, NULL) : 0;

	work();
	if (helped)
		join(thread);
	work();
}

static void work_with_process(bool helped)
{
	pid_t child = helped ? IN_CHILD(help(NULL)) : 0;

	work();
	if (helped)
		EXPECT(!reap(child));
	work();
}

CASE(added_thread)
{
	work_with_thread(CHANGED);
}

CASE(removed_thread)
{
	work_with_thread(!CHANGED);
}

CASE(added_process)
{
	work_with_process(CHANGED);
}

CASE(removed_process)
{
	work_with_process(!CHANGED);
}

CASE(added_sleep)
{
	unsigned long before = now();

	work();
	if (CHANGED)
		sleep(3600);
	work();
	EXPECT(now() >= before);
}

static void count_alarm(int number, siginfo_t *info, void *context)
{
	alarms++;
}

CASE(added_alarm)
{
	work();
	if (CHANGED) {
		handle(SIGALRM, count_alarm, 0);
		alarm(3600);
		pause();
		fprintf(stderr, "%d alarm\n", alarms);
	}
	work();
}

CASE(added_watchdog)
{
	if (CHANGED)
		alarm(3600);
	work();
}

CASE(fixed_crash)
{
	volatile int *volatile nowhere = NULL;

	work();
	if (!CHANGED)
		*nowhere = 1;
	say("survived");
}

static void report_crash(int number)
{
	put(create("report"), "crashed");
	signal(number, SIG_DFL);
	raise(number);
}

CASE(fixed_crash_with_a_handler)
{
	int ends[2];

	CHECK(pipe(ends));
	signal(SIGSEGV, report_crash);
	for (int tick = 0;; tick++) {
		CHECK(poll(&(struct pollfd){ ends[0], POLLIN }, 1, 1));
		close(CHECK(open("/dev/null", O_RDONLY)));
		if (!CHANGED && tick == 3)
			*(volatile int *)NULL = 0;
	}
}

static int wakeups, unclaimed;

static void *claim_when_woken(void *unused)
{
	for (;;) {
		while (!__atomic_exchange_n(&wakeups, 0, __ATOMIC_SEQ_CST))
			syscall(SYS_futex, &wakeups, FUTEX_WAIT_PRIVATE, 0, NULL);
		if (__atomic_exchange_n(&unclaimed, 0, __ATOMIC_SEQ_CST))
			put(1, "helper\n");
	}
	return unused;
}

CASE(no_clock_before_a_wake)
{
	pthread_t helper;
	struct timespec now;

	pthread_create(&helper, NULL, claim_when_woken, NULL);
	for (int round = 0; round < 20; round++) {
		usleep(2000);
		unclaimed = wakeups = 1;
		if (!CHANGED)
			clock_gettime(CLOCK_MONOTONIC, &now);
		syscall(SYS_futex, &wakeups, FUTEX_WAKE_PRIVATE, 1);
		clock_gettime(CLOCK_MONOTONIC, &now);
		if (__atomic_exchange_n(&unclaimed, 0, __ATOMIC_SEQ_CST))
			put(1, "waker\n");
	}
	usleep(2000);
}

CASE(added_crash)
{
	work();
	if (CHANGED)
		abort();
	say("survived");
}

static void remove_kill(int number)
{
	int ends[2];
	pid_t child;

	CHECK(pipe(ends));
	child = IN_CHILD(say("child got %s", get(ends[0])));
	usleep(2000);
	if (CHANGED)
		put(ends[1], "work");
	else
		CHECK(kill(child, number));
	say("status %d", reap(child));
}

CASE(removed_sigterm)
{
	remove_kill(SIGTERM);
}

CASE(removed_sigkill)
{
	remove_kill(SIGKILL);
}

CASE(new_connection)
{
	struct sockaddr_in address = { AF_INET, htons(atoi(arguments[2])) };

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (CHANGED && connect(CHECK(socket(AF_INET, SOCK_STREAM, 0)), &address, sizeof(address)))
		fprintf(stderr, "%s\n", strerrorname_np(errno));
	work();
}

static void *lock_and_leave(void *unused)
{
	if (CHANGED)
		pthread_mutex_lock(&mutex);
	return NULL;
}

CASE(deadlock_of_threads)
{
	pthread_mutex_lock(&mutex);
	join(start(lock_and_leave, NULL));
	work();
}

CASE(deadlock_of_processes)
{
	int ends[2];
	pid_t child;

	CHECK(pipe(ends));
	child = IN_CHILD(say("%s", get(ends[0])));
	if (!CHANGED)
		put(ends[1], "work");
	say("status %d", reap(child));
}

static void *wait_for_a_signal(void *unused)
{
	pause();
	return NULL;
}

CASE(deadlock_beside_an_idle_thread)
{
	start(wait_for_a_signal, NULL);
	case_deadlock_of_threads();
}

CASE(added_endless_wait)
{
	work();
	if (CHANGED)
		wait_for_a_signal(NULL);
}

CASE(other_bytes_wait_in_a_fifo)
{
	CHECK(mkfifo("fifo", 0600));
	put(CHECK(open("fifo", O_RDWR)), CHANGED ? "new" : "old");
	say("%s", get(CHECK(open("fifo", O_RDONLY))));
}

CASE(fifo_is_made_otherwise)
{
	pid_t child;

	CHECK(mkfifo("fifo", CHANGED ? 0666 : 0600));
	child = IN_CHILD(put(CHECK(open("fifo", O_WRONLY)), "bytes"));
	say("%s", get(CHECK(open("fifo", O_RDONLY))));
	EXPECT(!reap(child));
}

CASE(no_look_at_the_interfaces)
{
	struct ifaddrs *addresses;

	for (int i = 0; i < 2 && !CHANGED; i++)
		CHECK(getifaddrs(&addresses));
	say("done");
}

CASE(other_bytes_in_a_fifo)
{
	pid_t child;

	CHECK(mkfifo("fifo", 0600));
	child = IN_CHILD(put(CHECK(open("fifo", O_WRONLY)), CHANGED ? "new" : "old"));
	say("%s", get(CHECK(open("fifo", O_RDONLY))));
	EXPECT(!reap(child));
}
