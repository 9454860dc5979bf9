// SPDX-License-Identifier: MIT
/* Processes that share no memory, and so run side by side in an exact replay. */
#include "cases.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static unsigned long unrecorded(void)
{
	unsigned long value;

	asm volatile("1: rdrand %0; jnc 1b" : "=r"(value));
	return value;
}

/* A replay gives back the name that the recorded run set. */
static bool is_replayed(void)
{
	char name[16], kept[16];

	snprintf(name, sizeof(name), "%015lx", unrecorded() >> 4);
	CHECK(prctl(PR_SET_NAME, name));
	CHECK(prctl(PR_GET_NAME, kept));
	return strcmp(name, kept);
}

static void compute(long steps)
{
	for (volatile long i = 0; i < steps; i++)
		;
}

CASE(one_never_returns)
{
	int ready[2], done[2];
	pid_t child;

	CHECK(pipe(ready));
	CHECK(pipe(done));
	child = IN_CHILD({
		bool replayed = is_replayed();

		put(ready[1], "ready");
		compute(replayed ? __LONG_MAX__ : 0);
		get(done[0]);
	});
	get(ready[0]);
	say("the other goes on");
	put(done[1], "done");
	EXPECT(!reap(child));
}

static void work(int number)
{
	for (int round = 0; round < 40; round++) {
		for (int i = 0; i < 20; i++) {
			compute(unrecorded() % 20000);
			entropy();
		}
		if (number == 1 && round == 20)
			say("~%016lx", unrecorded());
		say("~%d %d", number, round);
	}
}

CASE(one_diverges)
{
	pid_t children[3];

	for (int i = 0; i < 3; i++)
		children[i] = IN_CHILD(work(i));
	for (int i = 0; i < 3; i++)
		EXPECT(!reap(children[i]));
}

/* Only a pipe, which an exact replay does not wait for, orders the open after the link. */
CASE(opens_through_a_late_link)
{
	int running[2], linked[2];
	pid_t child;

	CHECK(mkdir("real", 0700));
	CHECK(pipe(running));
	CHECK(pipe(linked));
	child = IN_CHILD({
		put(running[1], "running");
		get(linked[0]);
		put(CHECK(openat(CHECK(open("link", O_RDONLY)), "made", O_WRONLY | O_CREAT, 0600)),
		    "text");
	});
	get(running[0]);
	compute(20000000);
	CHECK(symlink("real", "link"));
	put(linked[1], "linked");
	EXPECT(!reap(child));
}

CASE(share_an_offset)
{
	int file = create("lines"), turn[2];
	pid_t child;

	CHECK(pipe(turn));
	child = IN_CHILD({
		get(turn[0]);
		CHECK(lseek(file, 1, SEEK_SET));
		put(file, "b");
	});
	compute(20000000);
	put(file, "aaaa");
	put(turn[1], "go");
	EXPECT(!reap(child));
}

CASE(overwrite_each_other)
{
	int running[2], turn[2], file;
	pid_t child;

	CHECK(pipe(running));
	CHECK(pipe(turn));
	child = IN_CHILD({
		file = create("lines");
		put(running[1], "running");
		get(turn[0]);
		put(file, "b");
		put(file, "c");
		CHECK(close(file));
	});
	get(running[0]);
	file = CHECK(open("lines", O_WRONLY));
	compute(20000000);
	put(file, "xxxxxx");
	CHECK(ftruncate(file, 1));
	put(file, "z");
	CHECK(pwrite(file, "aaaaaa", 6, 0));
	put(turn[1], "go");
	EXPECT(!reap(child));
}

#define WORKERS 8
#define APPETITE (64 << 20)

CASE(workers_one_by_one)
{
	int orders[WORKERS][2];
	pid_t workers[WORKERS];

	for (int i = 0; i < WORKERS; i++) {
		CHECK(pipe(orders[i]));
		workers[i] = IN_CHILD({
			get(orders[i][0]);
			memset(map(APPETITE, MAP_PRIVATE | MAP_ANONYMOUS, -1), 1, APPETITE);
		});
	}
	usleep(10000);
	for (int i = 0; i < WORKERS; i++) {
		put(orders[i][1], "x");
		reap(workers[i]);
	}
}

CASE(names_a_temporary_file)
{
	int fd = CHECK(open(".", O_TMPFILE | O_WRONLY, 0644));
	char path[32];

	put(fd, "text");
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	CHECK(linkat(AT_FDCWD, path, AT_FDCWD, "made", AT_SYMLINK_FOLLOW));
	put(fd, ", and more");
}

CASE(borrows_a_descriptor)
{
	int fd = create("file"), self = CHECK(syscall(SYS_pidfd_open, getpid(), 0));

	put(CHECK(syscall(SYS_pidfd_getfd, self, fd, 0)), "text");
}
