// SPDX-License-Identifier: MIT
/* Each case waits for something that comes after a while. With -DCHANGED=1 an alarm comes first. */
#include "cases.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/time.h>

#define WHILE 400000

static void ignore(int signal)
{
	(void)signal;
}

static void set_alarm(void)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
	if (CHANGED)
		CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = WHILE / 10 },
				NULL));
}

static void report(long result)
{
	say("%s", result < 0 ? strerrorname_np(errno) : "done");
}

CASE(sleep)
{
	set_alarm();
	report(usleep(WHILE));
}

CASE(poll)
{
	set_alarm();
	report(poll(NULL, 0, WHILE / 1000));
}

CASE(futex)
{
	sem_t *posted = shared_page();

	sem_init(posted, 1, 0);
	IN_CHILD(usleep(WHILE), sem_post(posted));
	set_alarm();
	report(sem_wait(posted));
}

CASE(read)
{
	int ends[2];
	char byte;

	CHECK(pipe(ends));
	IN_CHILD(usleep(WHILE), put(ends[1], "x"));
	set_alarm();
	report(read(ends[0], &byte, 1));
	wait(NULL);
}

CASE(child)
{
	IN_CHILD(usleep(WHILE));
	set_alarm();
	report(wait(NULL));
}
