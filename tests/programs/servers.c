// SPDX-License-Identifier: MIT
/* Habits of real servers, each with a change: build with -DCHANGED=0 and with -DCHANGED=1. */
#include "cases.h"

#include <net/if.h>
#include <netinet/in.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define WORKERS 4
#define JOBS 12

static sem_t queued, done;

CASE(list_of_interfaces)
{
	struct ifreq entries[16] = { 0 };
	struct ifconf list = { sizeof(entries), { .ifcu_req = entries } };

	CHECK(ioctl(CHECK(socket(AF_INET, SOCK_DGRAM, 0)), SIOCGIFCONF, &list));
	say("%d bytes, from %s", list.ifc_len, entries[0].ifr_name);
}

CASE(added_look_at_a_socket)
{
	int fd = CHECK(socket(AF_INET, SOCK_STREAM, 0)), type = SOCK_STREAM;
	char options[40];
	socklen_t size = CHANGED ? sizeof(options) : 0;

	if (CHANGED)
		CHECK(getsockopt(fd, IPPROTO_IP, IP_OPTIONS, options, &size));
	if (CHANGED)
		CHECK(getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }));
	say("type %d, with %u bytes of options", type, size);
}

/* A mail server makes sure that the file which it opened is the one which it checked. */
static void deliver(const char *text)
{
	struct stat by_name, by_descriptor;
	bool exists = !lstat("mailbox", &by_name);
	int fd = CHECK(open("mailbox", O_WRONLY | O_CREAT | O_APPEND, 0600));

	CHECK(fstat(fd, &by_descriptor));
	EXPECT(!exists || by_name.st_ino == by_descriptor.st_ino);
	put(fd, text);
	CHECK(close(fd));
}

CASE(added_check_of_a_file)
{
	deliver("first\n");
	if (CHANGED)
		EXPECT(!reap(IN_CHILD(deliver("added\n"))));
	deliver("last\n");
}

static void *work(void *number)
{
	struct stat status;

	/* The change makes the last worker alone skip some of its start. */
	for (int i = 0; i < 3 && !(CHANGED && (long)number == WORKERS - 1); i++)
		CHECK(stat("/", &status));
	CHECK(sem_post(&done));
	for (;;) {
		RETRY(sem_wait(&queued));
		say("worker %ld drew %lu", (long)number, entropy());
		CHECK(sem_post(&done));
	}
	return NULL;
}

CASE(pool_with_a_shorter_start)
{
	CHECK(sem_init(&queued, 0, 0));
	CHECK(sem_init(&done, 0, 0));
	for (long number = 0; number < WORKERS; number++) {
		start(work, (void *)number);
		RETRY(sem_wait(&done));
	}
	for (int job = 0; job < JOBS; job++) {
		usleep(2000);
		CHECK(sem_post(&queued));
		RETRY(sem_wait(&done));
	}
}

CASE(start_that_keeps_reading_the_clock)
{
	unsigned long began = now();

	for (int i = 0; CHANGED && i < 3000; i++)
		time(NULL);
	say("%lu", entropy());
	say("%lu", now() - began);
	reap(IN_CHILD(say("%d drew %lu", getpid(), entropy())));
}
