// SPDX-License-Identifier: MIT
/* Loops with no system call, which end only if the recorder stops them by force. */
#include "cases.h"

#include <sys/resource.h>
#include <sys/time.h>

static volatile int flag;

/* The sum lives in a vector register, which a stop has to keep as well. */
static void spin_until(volatile int *word, int value)
{
	unsigned long turns = 0;
	double sum = 0;

	while (*word != value)
		sum += ++turns * 0.5;
	say("~ %lu turns, sum %a", turns, sum);
}

static void play(volatile int *ball, int side)
{
	for (int stroke = side; stroke < 6; stroke += 2) {
		spin_until(ball, stroke);
		say("stroke %d", stroke);
		*ball = stroke + 1;
	}
}

static void *second_player(void *ball)
{
	play(ball, 1);
	return NULL;
}

CASE(threads)
{
	pthread_t thread = start(second_player, (void *)&flag);

	play(&flag, 0);
	join(thread);
}

CASE(processes)
{
	int *ball = shared_page();
	pid_t child = IN_CHILD(second_player(ball));

	play(ball, 0);
	say("status %d", reap(child));
}

static void set_flag(int number, siginfo_t *info, void *context)
{
	flag = 1;
}

CASE(until_a_timer)
{
	handle(SIGALRM, set_flag, 0);
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 5000 }, NULL));
	spin_until(&flag, 1);
}

CASE(until_a_signal)
{
	pid_t child;

	handle(SIGUSR1, set_flag, 0);
	child = IN_CHILD(spin_until(&flag, 1));
	usleep(5000);
	CHECK(kill(child, SIGUSR1));
	say("status %d", reap(child));
}

CASE(until_terminated)
{
	pid_t child = IN_CHILD(spin_until(&flag, 1));

	usleep(5000);
	CHECK(kill(child, SIGTERM));
	say("status %d", reap(child));
}

static void *spin_for_ever(void *unused)
{
	spin_until(&flag, 1);
	return NULL;
}

CASE(until_the_process_exits)
{
	start(spin_for_ever, NULL);
	usleep(5000);
	say("leaving");
}

CASE(threads_with_no_room_for_a_signal)
{
	pthread_t thread;

	CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 0, 0 }));
	thread = start(second_player, (void *)&flag);
	play(&flag, 0);
	join(thread);
}
