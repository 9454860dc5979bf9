// SPDX-License-Identifier: MIT
/* Makes $COUNT things of one kind: one after another ("brief"), or all at once ("many"). */
#include "cases.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define ASKS_FOR_COST 77
#define MOST 200000

static int count;

static void __attribute__((constructor)) read_count(void)
{
	count = atoi(getenv("COUNT"));
}

static void __attribute__((destructor)) ask_for_cost(void)
{
	_exit(ASKS_FOR_COST);
}

static void *nothing(void *unused)
{
	return unused;
}

static void *await_byte(void *fd)
{
	char byte;

	return (void *)CHECK(read((long)fd, &byte, 1));
}

static void allow_descriptors(void)
{
	struct rlimit limit;

	CHECK(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	CHECK(setrlimit(RLIMIT_NOFILE, &limit));
}

static const char *name_of(int number)
{
	static char name[32];

	sprintf(name, "file-%d", number);
	return name;
}

CASE(brief_threads)
{
	for (int i = 0; i < count; i++)
		join(start(nothing, NULL));
}

CASE(brief_processes)
{
	for (int i = 0; i < count; i++)
		EXPECT(reap(IN_CHILD()) == 0);
}

CASE(brief_vforks)
{
	for (int i = 0; i < count; i++) {
		pid_t child = vfork();

		if (!child)
			_exit(0);
		EXPECT(reap(child) == 0);
	}
}

CASE(brief_killed_processes)
{
	for (int i = 0; i < count; i++) {
		pid_t child = IN_CHILD(pause());

		CHECK(kill(child, SIGKILL));
		EXPECT(reap(child) == -SIGKILL);
	}
}

CASE(brief_mappings)
{
	for (int i = 0; i < count; i++)
		CHECK(munmap(map(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1), PAGE));
}

CASE(brief_opens)
{
	for (int i = 0; i < count; i++)
		CHECK(close(CHECK(open(arguments[0], O_RDONLY))));
}

CASE(brief_pipes)
{
	int ends[2];

	for (int i = 0; i < count; i++) {
		CHECK(pipe(ends));
		put(ends[1], "text");
		close(ends[0]);
		close(ends[1]);
	}
}

CASE(brief_sockets)
{
	for (int i = 0; i < count; i++)
		CHECK(close(CHECK(socket(AF_INET, SOCK_STREAM, 0))));
}

CASE(many_zombies)
{
	static pid_t children[MOST];
	siginfo_t info;

	for (int i = 0; i < count; i++)
		CHECK(waitid(P_PID, children[i] = IN_CHILD(), &info, WEXITED | WNOWAIT));
	for (int i = 0; i < count; i++)
		EXPECT(CHECK(wait(NULL)) == children[i]);
}

CASE(many_threads)
{
	static pthread_t threads[MOST];
	pthread_attr_t small;
	int ends[2];

	CHECK(pipe(ends));
	EXPECT(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 16 * PAGE));
	for (int i = 0; i < count; i++)
		EXPECT(!pthread_create(&threads[i], &small, await_byte, (void *)(long)ends[0]));
	close(ends[1]);
	for (int i = 0; i < count; i++)
		join(threads[i]);
}

/* Neighbours differ, so that none merge. Every other one then makes way for a gap too small. */
CASE(many_mappings)
{
	static char *pages[MOST];
	struct rlimit limit = { 1ul << 40, 1ul << 40 };

	CHECK(setrlimit(RLIMIT_AS, &limit));
	for (int i = 0; i < count; i++)
		pages[i] = (char *)CHECK((long)mmap(NULL, PAGE, i % 2 ? PROT_READ : PROT_NONE,
						    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	for (int i = 0; i < count; i++)
		CHECK(i % 2 ? munmap(pages[i], PAGE) : 0);
	for (int i = 0; i < count; i++)
		CHECK((long)mmap(NULL, 2 * PAGE, i % 2 ? PROT_READ : PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

CASE(many_descriptors)
{
	allow_descriptors();
	for (int i = 0; i < count; i++)
		CHECK(i % 2 ? dup(STDOUT_FILENO) : fcntl(STDOUT_FILENO, F_DUPFD, 100));
}

CASE(many_watched_counters)
{
	struct epoll_event event = { EPOLLIN };
	int set = CHECK(epoll_create1(0));

	allow_descriptors();
	for (int i = 0; i < count; i++) {
		eventfd_t value;
		int counter = CHECK(eventfd(1, 0));

		CHECK(epoll_ctl(set, EPOLL_CTL_ADD, counter, &event));
		EXPECT(epoll_wait(set, &(struct epoll_event){ 0 }, 1, -1) == 1);
		CHECK(eventfd_read(counter, &value));
	}
}

CASE(many_files)
{
	struct stat status;

	for (int i = 0; i < count; i++) {
		int fd = create(name_of(i));

		put(fd, "text");
		close(fd);
	}
	for (int i = 0; i < count; i++)
		CHECK(stat(name_of(i), &status));
	for (int i = 0; i < count; i++)
		CHECK(rename(name_of(i), "last"));
	unlink("last");
}
