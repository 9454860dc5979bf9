/* SPDX-License-Identifier: MIT */
/* Children that die in each way, or are cut short, while a parent reports what became of them. */
#include <poll.h>

#include "cases.h"

static int ready[2];

static void tell_parent(void)
{
	EXPECT(write(ready[1], "", 1) == 1);
}

/* Returns a little after the child has called tell_parent(). */
static pid_t launch(void (*run)(void))
{
	char byte;
	pid_t child;

	EXPECT(!pipe(ready));
	child = IN_CHILD(run());
	EXPECT(read(ready[0], &byte, 1) == 1);
	usleep(30000);
	return child;
}

static void report(pid_t child)
{
	int status;

	EXPECT(waitpid(child, &status, 0) == child);
	say("signal %d, status %d", WTERMSIG(status), WEXITSTATUS(status));
}

static void terminate(void (*run)(void))
{
	pid_t child = launch(run);

	kill(child, SIGTERM);
	report(child);
}

static void *sleep_long(void *unused)
{
	sleep(600);
	return unused;
}

static void *count(void *counter)
{
	while (++*(volatile long *)counter)
		;
	return NULL;
}

static void start_threads(void)
{
	static long counters[2][1024];
	pthread_t thread;

	EXPECT(!pthread_create(&thread, NULL, sleep_long, NULL));
	EXPECT(!pthread_create(&thread, NULL, count, counters[0]));
	EXPECT(!pthread_create(&thread, NULL, count, counters[1]));
}

static void sleeper(void)
{
	tell_parent();
	sleep_long(NULL);
}

static void sleeper_with_threads(void)
{
	start_threads();
	sleeper();
}

static void crasher(void)
{
	tell_parent();
	*(volatile int *)(long)ready[0] = 0;
}

static void crasher_with_threads(void)
{
	start_threads();
	usleep(20000);
	crasher();
}

static void aborter(void)
{
	tell_parent();
	abort();
}

static void quitter_with_threads(void)
{
	start_threads();
	tell_parent();
	usleep(20000);
	_exit(7);
}

static void ignore(int signal)
{
	(void)signal;
}

static void handler_without_a_stack(void)
{
	tell_parent();
	signal(SIGILL, ignore);
	__asm__ volatile("mov $8, %rsp; ud2");
}

static void napper(void)
{
	struct timespec nap = { .tv_nsec = 300000000 };

	tell_parent();
	_exit(nanosleep(&nap, &nap) || poll(NULL, 0, 300));
}

CASE(terminated_in_a_call)
{
	terminate(sleeper);
}

CASE(terminated_with_threads)
{
	terminate(sleeper_with_threads);
}

CASE(fault)
{
	report(launch(crasher));
}

CASE(fault_with_threads)
{
	report(launch(crasher_with_threads));
}

CASE(abort)
{
	report(launch(aborter));
}

CASE(exit_with_threads)
{
	report(launch(quitter_with_threads));
}

CASE(no_room_for_the_frame)
{
	report(launch(handler_without_a_stack));
}

CASE(sleep_resumes_after_a_stop)
{
	pid_t child = launch(napper);

	for (int i = 0; i < 10; i++) {
		kill(child, SIGSTOP);
		usleep(20000);
		kill(child, SIGCONT);
		usleep(20000);
	}
	report(child);
}
