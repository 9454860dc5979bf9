// SPDX-License-Identifier: MIT
/*
 * faults SHAPE FAULT: workers print lines that come from incompressible input. Halfway, once the
 * log in "take" has grown, the first of them brings the fault about.
 */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "check.h"

#define LINES 200
#define WORKERS 3

static struct {
	pthread_mutex_t lock;
	int lines;
} * shared;
static const char *fault;
static pid_t recorder;

/* The recorder blocks on its next warning, though it still empties the rings. */
static void clog_recorder(void)
{
	static char filling[4096];
	int nonblocking = open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK), fd = create("file");

	put(fd, "old");
	while (write(nonblocking, filling, sizeof(filling)) > 0)
		;
	EXPECT(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, open("file", O_RDONLY), 0) != MAP_FAILED);
	EXPECT(!reap(IN_CHILD(CHECK(pwrite(fd, "new", 3, 0)))));
	close(create("unseen")); /* this waits for it */
}

static void cause_fault(void)
{
	struct stat log;

	if (!strcmp(fault, "none"))
		return;
	while (stat("take/log", &log) || log.st_size < 2 << 20)
		usleep(10000);
	if (!strcmp(fault, "kill-recorder"))
		kill(recorder, SIGKILL);
	else if (!strcmp(fault, "stop-recorder"))
		kill(recorder, SIGSTOP);
	else if (!strcmp(fault, "clog-recorder"))
		clog_recorder();
	else if (!strcmp(fault, "wait"))
		puts("waiting"), pause();
}

static void *work(void *first)
{
	unsigned int block[8192];

	for (int i = 0; i < LINES; i++) {
		if (first && i == LINES / 2)
			cause_fault();
		EXPECT(getrandom(block, sizeof(block), 0) > 0);
		pthread_mutex_lock(&shared->lock);
		printf("%d %x\n", ++shared->lines, block[0]);
		pthread_mutex_unlock(&shared->lock);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[WORKERS];
	pthread_mutexattr_t across_processes;

	EXPECT(argc == 3);
	setvbuf(stdout, NULL, _IOLBF, 0);
	fault = argv[2];
	recorder = getppid();
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	pthread_mutexattr_init(&across_processes);
	pthread_mutexattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(&shared->lock, &across_processes);

	for (int i = 1; i < WORKERS; i++) {
		if (!strcmp(argv[1], "threads"))
			EXPECT(!pthread_create(&threads[i], NULL, work, NULL));
		else if (!fork())
			_exit(!!work(NULL));
	}
	work("first");
	for (int i = 1; i < WORKERS; i++)
		EXPECT(strcmp(argv[1], "threads") ? wait(NULL) > 0
						  : !pthread_join(threads[i], NULL));
	puts("finished");
	if (!strcmp(fault, "stop-recorder"))
		kill(recorder, SIGCONT);
	return 3;
}
