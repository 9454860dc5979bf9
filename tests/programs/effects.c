// SPDX-License-Identifier: MIT
/* With $CHANGED set, each case prints what it did before, but treats some process otherwise. */
#include "cases.h"

#include <sys/msg.h>
#include <sys/socket.h>
#include <sys/un.h>

#define CHANGED (getenv("CHANGED") != NULL)

static void crash(void)
{
	*(volatile int *)0 = 1;
}

/* Returns in a process whose parent has gone. */
static void become_daemon(void)
{
	int ends[2];

	CHECK(pipe(ends));
	if (CHECK(fork()))
		exit(0);
	close(ends[1]);
	get(ends[0]);
	usleep(10000);
}

CASE(worker_crashes)
{
	if (!CHECK(fork())) {
		if (CHANGED)
			crash();
		exit(0);
	}
	CHECK(wait(NULL));
}

CASE(worker_no_longer_crashes)
{
	if (!CHECK(fork())) {
		if (!CHANGED)
			abort();
		exit(0);
	}
	CHECK(wait(NULL));
}

CASE(worker_crashes_as_before)
{
	if (!CHECK(fork())) {
		if (CHANGED)
			getppid();
		crash();
	}
	CHECK(wait(NULL));
}

CASE(worker_has_another_status)
{
	if (!CHECK(fork()))
		exit(CHANGED);
	CHECK(wait(NULL));
}

CASE(daemon_fails)
{
	become_daemon();
	exit(CHANGED ? 2 : 0);
}

CASE(daemon_stays)
{
	become_daemon();
	if (CHANGED)
		pause();
}

CASE(other_signal)
{
	CHECK(kill(atoi(arguments[2]), CHANGED ? SIGKILL : SIGCONT));
}

CASE(no_signal)
{
	if (!CHANGED)
		CHECK(kill(atoi(arguments[2]), SIGCONT));
}

CASE(probes_twice)
{
	CHECK(kill(atoi(arguments[2]), 0));
	if (CHANGED)
		CHECK(kill(atoi(arguments[2]), 0));
}

CASE(other_message)
{
	struct {
		long type;
		char text[4];
	} message = { 1, { CHANGED } };
	int queue = CHECK(msgget(IPC_PRIVATE, 0600));

	CHECK(msgsnd(queue, &message, sizeof(message.text), 0));
	CHECK(msgctl(queue, IPC_RMID, NULL));
}

static void ask(const char *path)
{
	struct sockaddr_un address = { AF_UNIX };

	strcpy(address.sun_path, path);
	EXPECT(connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, sizeof(address)));
}

CASE(asks_an_absent_service)
{
	EXPECT(access("service", F_OK));
	if (CHANGED)
		ask("service/socket");
}

CASE(differs_and_then_asks)
{
	say("%d", CHANGED);
	if (CHANGED)
		ask("socket");
}

CASE(asks_and_then_differs)
{
	if (CHANGED)
		ask("socket");
	say("%d", CHANGED);
}

/* The rest are recorded while they wait for more input. */

CASE(crashes_on_input)
{
	while (*get(0)) {
		if (CHANGED)
			abort();
		say("got it");
	}
}

CASE(crashes_at_the_cut)
{
	while (*get(0)) {
		say("got it");
		if (CHANGED)
			abort();
	}
}

CASE(loops_at_the_cut)
{
	while (*get(0)) {
		say("got it");
		while (CHANGED)
			getppid();
	}
}

CASE(prints_past_the_cut)
{
	while (*get(0)) {
		if (CHANGED)
			CHECK(write(1, "got ", 4));
		put(1, CHANGED ? "it\n" : "got it\n");
		if (CHANGED)
			say("what the recording is too short to show");
	}
}

static void add_timer_and_sleep(int seconds)
{
	struct itimerspec setting = { .it_value.tv_sec = seconds };
	timer_t timer;

	if (CHANGED) {
		CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timer));
		CHECK(timer_settime(timer, 0, &setting, NULL));
		sleep(5);
	}
	say("done");
}

CASE(timer_falls_due)
{
	add_timer_and_sleep(1);
}

CASE(timer_never_falls_due)
{
	add_timer_and_sleep(60);
}
