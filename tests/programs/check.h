/* SPDX-License-Identifier: MIT */
/* What the test programs share. A call that fails ends the process with status 99. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096

#define EXPECT(condition) expect(!!(condition), #condition, __LINE__)
#define CHECK(call) check(call, #call, __LINE__)
#define RETRY(call) check(TEMP_FAILURE_RETRY(call), #call, __LINE__)

/* Runs the statements in a new process, and gives its pid. */
#define IN_CHILD(...)                                                                              \
	({                                                                                         \
		pid_t forked = CHECK(fork());                                                      \
		if (!forked) {                                                                     \
			__VA_ARGS__;                                                               \
			_exit(0);                                                                  \
		}                                                                                  \
		forked;                                                                            \
	})

/* With -DVERBOSE every check prints, which makes the program's twin with added prints. */
static inline void expect(bool holds, const char *text, int line)
{
	int error = errno;

#ifdef VERBOSE
	fprintf(stderr, "line %d: %s\n", line, text);
	errno = error;
#endif
	if (holds)
		return;
	fprintf(stderr, "line %d: %s failed (%s)\n", line, text, strerror(error));
	_exit(99);
}

static inline long check(long result, const char *text, int line)
{
	expect(result != -1, text, line);
	return result;
}

/* Prints a line in one write. A line that differs from run to run must start with "~". */
static inline __attribute__((format(printf, 1, 2))) void say(const char *format, ...)
{
	char line[256];
	va_list values;
	int size;

	va_start(values, format);
	size = vsnprintf(line, sizeof(line) - 1, format, values);
	va_end(values);
	EXPECT(size < sizeof(line) - 1);
	line[size++] = '\n';
	EXPECT(RETRY(write(STDOUT_FILENO, line, size)) == size);
}

static inline unsigned long now(void)
{
	struct timespec time;

	CHECK(clock_gettime(CLOCK_MONOTONIC, &time));
	return time.tv_sec * 1000000000UL + time.tv_nsec;
}

static inline unsigned long entropy(void)
{
	unsigned long value;

	CHECK(getrandom(&value, sizeof(value), 0));
	return value;
}

static inline int create(const char *path)
{
	return CHECK(open(path, O_RDWR | O_CREAT | O_TRUNC, 0600));
}

static inline void put(int fd, const char *text)
{
	EXPECT(RETRY(write(fd, text, strlen(text))) == strlen(text));
}

/* The text of one read, which lasts until the thread's next. */
static inline const char *get(int fd)
{
	static __thread char text[128];

	text[RETRY(read(fd, text, sizeof(text) - 1))] = '\0';
	return text;
}

static inline void *map(size_t size, int flags, int fd)
{
	return (void *)CHECK((long)mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0));
}

static inline void *shared_page(void)
{
	return map(PAGE, MAP_SHARED | MAP_ANONYMOUS, -1);
}

static inline void *executable(const unsigned char *code, size_t size)
{
	void *page = map(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	memcpy(page, code, size);
	CHECK(mprotect(page, PAGE, PROT_READ | PROT_EXEC));
	return page;
}

static inline pthread_t start(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	EXPECT(!pthread_create(&thread, NULL, function, argument));
	return thread;
}

static inline void *join(pthread_t thread)
{
	void *result;

	EXPECT(!pthread_join(thread, &result));
	return result;
}

/* The child's exit code, or minus the signal that killed it. */
static inline int reap(pid_t child)
{
	int status;

	RETRY(waitpid(child, &status, 0));
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static inline sigset_t only(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	return set;
}

static inline void mask(int how, int number)
{
	sigset_t set = only(number);

	EXPECT(!pthread_sigmask(how, &set, NULL));
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags };

	CHECK(sigaction(number, &action, NULL));
}
