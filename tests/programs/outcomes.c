// SPDX-License-Identifier: MIT
/*
 * Like changes.c, but no case depends on input: so a replay against -DCHANGED=1 must print what
 * that build prints when it runs for real.
 */
#include "cases.h"

#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>

#define TEXT (CHANGED ? "new" : "old")
#define HOUR 3600
#define MILLISECOND 1000

static volatile int seen;
static int semaphores;

static void show(const char *path)
{
	say("[%s]", get(CHECK(open(path, O_RDONLY))));
}

static int filled(const char *path, const char *text)
{
	int fd = create(path);

	put(fd, text);
	return fd;
}

static const char *through(int fd, const char *rest)
{
	static char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d%s", fd, rest);
	return path;
}

static const char *outcome(long result)
{
	return result == -1 ? strerrorname_np(errno) : "done";
}

CASE(file_in_a_renamed_directory)
{
	CHECK(mkdir("draft", 0700));
	close(filled("draft/file", TEXT));
	CHECK(rename("draft", "final"));
	show("final/file");
}

CASE(write_after_a_rename)
{
	int fd = create("log");

	CHECK(rename("log", "rotated"));
	put(fd, TEXT);
	show("rotated");
}

CASE(write_through_a_hard_link)
{
	int fd = create("file");

	CHECK(link("file", "twin"));
	put(fd, TEXT);
	show("twin");
}

CASE(write_at_another_offset)
{
	CHECK(pwrite(filled("file", "......"), "X", 1, CHANGED ? 4 : 1));
	show("file");
}

CASE(write_after_another_seek)
{
	int fd = filled("file", "......");

	CHECK(lseek(fd, CHANGED ? 4 : 1, SEEK_SET));
	put(fd, "X");
	show("file");
}

CASE(append_in_place_of_truncate)
{
	close(filled("file", "......"));
	put(CHECK(open("file", O_WRONLY | (CHANGED ? O_APPEND : O_TRUNC))), "X");
	show("file");
}

CASE(appends_are_seen_at_once)
{
	int log = CHECK(open("log", O_WRONLY | O_CREAT | O_APPEND, 0600));
	int reader = CHECK(open("log", O_RDONLY)), other = CHECK(open("log", O_WRONLY | O_APPEND));
	const char *line = CHANGED ? "long\n" : "a\n", *view;
	char text[64] = "";
	struct stat status;

	CHECK(link("log", "alias"));
	CHECK(write(log, line, strlen(line)));
	CHECK(stat("alias", &status));
	printf("%ld ", status.st_size);
	CHECK(write(log, line, strlen(line)));
	CHECK(write(other, "b\n", 2));
	CHECK(fstat(reader, &status));
	CHECK(write(log, line, strlen(line)));
	CHECK(read(reader, text, sizeof(text) - 1));
	CHECK(write(other, "c\n", 2));
	CHECK(close(other));
	view = mmap(NULL, 4096, PROT_READ, MAP_SHARED, reader, 0);
	CHECK(write(log, line, strlen(line)));
	printf("%ld %s %s", status.st_size, text, view);
}

CASE(store_through_a_mapping)
{
	memcpy(map(PAGE, MAP_SHARED, filled("file", "...")), TEXT, 3);
	show("file");
}

CASE(reopened_unlinked_file)
{
	int fd = create("file");

	CHECK(unlink("file"));
	put(fd, TEXT);
	show(through(fd, ""));
}

/* Several descriptors, so that some have numbers which the replayer uses too. */
CASE(added_path_below_a_descriptor)
{
	CHECK(mkdir("folder", 0700));
	close(create("folder/file"));
	for (int i = 0; i < 8; i++) {
		int folder = CHECK(open("folder", O_RDONLY));

		if (CHANGED)
			put(CHECK(open(through(folder, "/file"), O_WRONLY | O_APPEND)), "X");
	}
	show("folder/file");
}

CASE(added_log_that_links_to_stdout)
{
	CHECK(symlink("/dev/stdout", "log"));
	say("started");
	if (CHANGED)
		put(CHECK(open("log", O_WRONLY | O_APPEND)), "logged\n");
}

/* Waits for the other process to read the counter too, which only a lock can prevent. */
static void increment(volatile int *counter, volatile int *readers)
{
	int value = *counter;

	__atomic_add_fetch(readers, 1, __ATOMIC_SEQ_CST);
	for (int tries = 0; tries < 200 && *readers < 2; tries++)
		usleep(MILLISECOND);
	*counter = value + 1;
}

static void increment_twice(void (*set_lock)(int fd, bool held))
{
	int *words = shared_page();
	pid_t child = CHECK(fork());
	int fd = CHECK(open("lock", O_RDWR | O_CREAT, 0600));

	if (CHANGED)
		set_lock(fd, true);
	increment(&words[0], &words[1]);
	if (CHANGED)
		set_lock(fd, false);
	if (!child)
		_exit(0);
	EXPECT(!reap(child));
	say("count %d", words[0]);
}

static void set_flock(int fd, bool held)
{
	CHECK(flock(fd, held ? LOCK_EX : LOCK_UN));
}

static int lock_range(int fd, int command, int type, off_t first)
{
	return fcntl(fd, command, &(struct flock){ type, SEEK_SET, first, .l_len = 10 });
}

static void set_range_lock(int fd, bool held)
{
	CHECK(lock_range(fd, F_SETLKW, held ? F_WRLCK : F_UNLCK, 10));
}

static void set_semaphore(int unused, bool held)
{
	CHECK(semop(semaphores, &(struct sembuf){ .sem_op = held ? -1 : 1 }, 1));
}

CASE(added_flock_waits)
{
	increment_twice(set_flock);
}

CASE(added_range_lock_waits)
{
	increment_twice(set_range_lock);
}

CASE(added_semop_waits)
{
	semaphores = CHECK(semget(IPC_PRIVATE, 1, 0600));
	CHECK(semctl(semaphores, 0, SETVAL, 1));
	increment_twice(set_semaphore);
	CHECK(semctl(semaphores, 0, IPC_RMID));
}

CASE(added_flock_refuses_a_recorded_one)
{
	int first = create("lock"), second = create("lock");

	if (CHANGED)
		set_flock(first, true);
	say("%s", outcome(flock(second, LOCK_EX | LOCK_NB)));
}

static void try_ranges(int fd)
{
	for (int first = 0; first <= 20; first += 5)
		say("%d: %s", first, outcome(lock_range(fd, F_SETLK, F_WRLCK, first)));
}

CASE(added_range_lock_refuses_only_its_range)
{
	int fd = create("lock");

	if (CHANGED)
		set_range_lock(fd, true);
	EXPECT(!reap(IN_CHILD(try_ranges(fd))));
}

static void note_signal(int number, siginfo_t *info, void *context)
{
	seen = number == SIGCHLD ? info->si_status : number == SIGALRM ? 1 : info->si_int;
}

/* The sleep outlasts the recorded timer, and both run on one clock. */
static void show_alarm_within(int milliseconds)
{
	poll(NULL, 0, milliseconds);
	say("rang: %d", seen);
}

CASE(longer_alarm)
{
	handle(SIGALRM, note_signal, 0);
	alarm(CHANGED ? HOUR : 1);
	show_alarm_within(1050);
}

CASE(longer_interval_timer)
{
	struct itimerval timer = { .it_value = { CHANGED ? HOUR : 0, 10 * MILLISECOND } };

	handle(SIGALRM, note_signal, 0);
	CHECK(setitimer(ITIMER_REAL, &timer, NULL));
	show_alarm_within(60);
}

CASE(cancelled_alarm)
{
	handle(SIGALRM, note_signal, 0);
	ualarm(10 * MILLISECOND, 0);
	if (CHANGED) {
		alarm(0);
		seen = 0;
	}
	show_alarm_within(60);
}

CASE(longer_sleep)
{
	unsigned long before = now(), milliseconds = CHANGED ? 200 : 1;

	CHECK(usleep(milliseconds * MILLISECOND));
	say("slept %lu ms: %d", milliseconds, now() - before >= milliseconds * 1000000);
}

static void poll_for_a_slow_child(int milliseconds)
{
	int ends[2];
	pid_t child;

	CHECK(pipe(ends));
	child = IN_CHILD(usleep(300 * MILLISECOND), put(ends[1], "late"));
	say("ready %d", poll(&(struct pollfd){ ends[0], POLLIN }, 1, milliseconds));
	EXPECT(!reap(child));
}

CASE(longer_poll)
{
	poll_for_a_slow_child(CHANGED ? HOUR * 1000 : 1);
}

CASE(shorter_poll)
{
	poll_for_a_slow_child(CHANGED ? 1 : HOUR * 1000);
}

CASE(other_limit)
{
	struct rlimit limit = { CHANGED ? 77 : 55, 100 };

	CHECK(setrlimit(RLIMIT_NOFILE, &limit));
	CHECK(getrlimit(RLIMIT_NOFILE, &limit));
	say("limit %lu", limit.rlim_cur);
}

CASE(other_queued_value)
{
	handle(SIGUSR1, note_signal, 0);
	CHECK(sigqueue(getpid(), SIGUSR1, (union sigval){ CHANGED ? 7 : 3 }));
	say("value %d", seen);
}

CASE(other_status_in_sigchld)
{
	handle(SIGCHLD, note_signal, 0);
	reap(IN_CHILD(_exit(CHANGED ? 7 : 3)));
	say("status %d", seen);
}

CASE(other_signal_for_sigwait)
{
	sigset_t both = only(SIGUSR1);

	sigaddset(&both, SIGUSR2);
	CHECK(sigprocmask(SIG_BLOCK, &both, NULL));
	CHECK(kill(getpid(), CHANGED ? SIGUSR2 : SIGUSR1));
	say("signal %ld", CHECK(sigwaitinfo(&both, NULL)));
}

static void send_in_halves(int fd)
{
	put(fd, "the ");
	if (CHANGED)
		usleep(5 * MILLISECOND);
	put(fd, TEXT);
}

CASE(added_sleep_within_a_whole_message)
{
	char message[8] = "";
	int ends[2];
	pid_t child;

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	child = IN_CHILD(send_in_halves(ends[1]));
	CHECK(recv(ends[0], message, sizeof(message) - 1, MSG_WAITALL));
	say("[%s]", message);
	EXPECT(!reap(child));
}

CASE(added_child_with_sigchld_ignored)
{
	signal(SIGCHLD, SIG_IGN);
	if (CHANGED)
		IN_CHILD(say("child"));
	say("%s", outcome(wait(NULL)));
}
