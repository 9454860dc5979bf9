// SPDX-License-Identifier: MIT
/*
 * Runs itself as a job that prints its randomness. The job is started by the main thread, or with
 * WORKER set by another. With TWICE set, each of them starts one. With CHORE set, the main
 * thread runs another program in the job's place, and leaves the job to a later thread. With
 * THREADED, it has company meanwhile.
 */
#include "check.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/wait.h>

static char *program;

static void run_job(const char *name)
{
	pid_t child = CHECK(fork());

	if (!child)
		CHECK(execl(program, name, "job", NULL));
	CHECK(waitpid(child, NULL, 0));
}

static void *work(void *unused)
{
	if (getenv("WORKER") || getenv("TWICE"))
		run_job(program);
	return unused;
}

static void *work_late(void *unused)
{
	run_job(program);
	return unused;
}

static void *rest(void *unused)
{
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	unsigned long drawn[2];
	pthread_t worker;

	program = argv[0];
	if (argc > 1) {
		for (int i = 0; i < 2; i++)
			CHECK(getrandom(&drawn[i], sizeof(*drawn), 0));
		if (strcmp(program, "chore"))
			say("%lx %lx %lx", *(unsigned long *)getauxval(AT_RANDOM), drawn[0],
			    drawn[1]);
		return 0;
	}
	pthread_create(&worker, NULL, work, NULL);
	pthread_join(worker, NULL);
	if (getenv("THREADED"))
		start(rest, NULL);
	if (!getenv("WORKER"))
		run_job(getenv("CHORE") ? "chore" : program);
	if (getenv("CHORE"))
		join(start(work_late, NULL));
}
