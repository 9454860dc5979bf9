/* SPDX-License-Identifier: MIT */
/* A fast timer lands in code, in calls and just before them. Each handler notes where it came. */
#include <poll.h>
#include <sys/time.h>
#include <ucontext.h>
#include <x86intrin.h>

#include "cases.h"

#define ROUNDS 100

static __thread volatile unsigned long progress, digest;

static void note(int signal, siginfo_t *info, void *context)
{
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	digest = digest * 31 + progress + registers[REG_RAX];
}

static void compute(void)
{
	for (int i = 0; i < 200000; i++)
		progress++;
}

static void *endure(void *unused)
{
	struct timespec nap = { .tv_nsec = 200000 };
	sigset_t mask;

	for (int round = 0; round < ROUNDS; round++) {
		compute();
		CHECK(sigprocmask(SIG_BLOCK, NULL, &mask));
		compute();
		digest += ppoll(NULL, 0, &nap, &mask);
		compute();
		digest += nanosleep(&nap, NULL);
		compute();
		digest += __rdtsc();
		if (round % 20 == 0) {
			pid_t child = IN_CHILD(compute());

			RETRY(waitpid(child, NULL, 0));
		}
	}
	say("~ %lx", digest);
	return unused;
}

static void start_timer(void)
{
	struct sigaction action = { .sa_sigaction = note, .sa_flags = SA_SIGINFO };
	struct itimerval every = { { 0, 3000 }, { 0, 3000 } };

	CHECK(sigaction(SIGALRM, &action, NULL));
	CHECK(setitimer(ITIMER_REAL, &every, NULL));
}

CASE(alone)
{
	start_timer();
	endure(NULL);
	say("done");
}

CASE(threads)
{
	pthread_t thread;

	start_timer();
	EXPECT(!pthread_create(&thread, NULL, endure, NULL));
	endure(NULL);
	EXPECT(!pthread_join(thread, NULL));
	say("done");
}
