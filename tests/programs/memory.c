// SPDX-License-Identifier: MIT
/* Mapped files, and each kind of memory that processes share. */
#include "cases.h"

#include <semaphore.h>
#include <sys/sem.h>
#include <sys/shm.h>

#define ROUNDS 200

static int sized(int fd)
{
	CHECK(ftruncate(fd, PAGE));
	return fd;
}

static void update(volatile unsigned long *words, int who)
{
	for (int i = 0; i < ROUNDS; i++) {
		unsigned long seen = words[0];

		if (i % 4 == 0)
			CHECK(sched_yield());
		words[0] = seen * 3 + who;
		__atomic_add_fetch(&words[1], 1, __ATOMIC_SEQ_CST);
	}
}

static void race(volatile unsigned long *words)
{
	pid_t first = IN_CHILD(update(words, 1)), second = IN_CHILD(update(words, 2));

	update(words, 0);
	EXPECT(!reap(first) && !reap(second));
	say("~ order %lx", words[0]);
	say("count %lu", words[1]);
}

CASE(anonymous)
{
	race(shared_page());
}

CASE(file)
{
	race(map(PAGE, MAP_SHARED, sized(create("shared"))));
}

CASE(memfd)
{
	race(map(PAGE, MAP_SHARED, sized(CHECK(memfd_create("shared", 0)))));
}

CASE(posix)
{
	char name[32];
	int fd;

	snprintf(name, sizeof(name), "/overdub-test-%d", getpid());
	fd = CHECK(shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600));
	CHECK(shm_unlink(name));
	race(map(PAGE, MAP_SHARED, sized(fd)));
}

CASE(system_v)
{
	int segment = CHECK(shmget(IPC_PRIVATE, PAGE, 0600));
	void *words = (void *)CHECK((long)shmat(segment, NULL, 0));
	struct shmid_ds status;

	CHECK(shmctl(segment, IPC_RMID, NULL));
	race(words);
	CHECK(shmctl(segment, IPC_STAT, &status));
	say("attached %lu", status.shm_nattch);
	CHECK(shmdt(words));
}

CASE(mapped_after_the_fork)
{
	int file = sized(create("shared"));
	pid_t child = IN_CHILD(update(map(PAGE, MAP_SHARED, file), 1));
	unsigned long *words = map(PAGE, MAP_SHARED, file);

	update(words, 0);
	EXPECT(!reap(child));
	say("~ order %lx", words[0]);
	say("count %lu", words[1]);
}

CASE(shared_semaphores)
{
	sem_t *turns = shared_page();
	pid_t child;

	sem_init(&turns[0], 1, 1);
	sem_init(&turns[1], 1, 0);
	child = CHECK(fork());
	for (int i = 0; i < 5; i++) {
		CHECK(sem_wait(&turns[!child]));
		say("%s %d", child ? "ping" : "pong", i);
		CHECK(sem_post(&turns[!!child]));
	}
	if (child)
		say("status %d", reap(child));
}

CASE(system_v_semaphore)
{
	int set = CHECK(semget(IPC_PRIVATE, 1, 0600));
	pid_t child = IN_CHILD(say("first"), CHECK(semop(set, &(struct sembuf){ 0, 2 }, 1)));

	CHECK(semop(set, &(struct sembuf){ 0, -1 }, 1));
	say("second, with %d left", semctl(set, 0, GETVAL));
	CHECK(semctl(set, 0, IPC_RMID));
	say("status %d", reap(child));
}

CASE(calls_use_shared_buffers)
{
	char *page = shared_page();
	int ends[2];
	pid_t child;

	CHECK(pipe(ends));
	child = IN_CHILD(CHECK(read(ends[0], page + 100, 20)));
	sprintf(page, "%lx", entropy());
	CHECK(write(ends[1], page, 20));
	EXPECT(!reap(child));
	say("~ %s", page + 100);
	say("copied: %d", !strcmp(page, page + 100));
}

static void count_down(volatile char *left)
{
	for (; *left; --*left)
		usleep(500);
}

CASE(file_calls_on_contended_memory)
{
	volatile char *left = map(2 * PAGE, MAP_SHARED | MAP_ANONYMOUS, -1);
	char *buffer = (char *)left + PAGE;
	int file = sized(create("blocks"));
	pid_t child;

	*left = 40;
	child = IN_CHILD(count_down(left));
	while (*left) {
		buffer[0]++;
		CHECK(pwrite(file, buffer, PAGE, 0));
		for (int i = 0; i < 8; i++)
			CHECK(pread(file, buffer, PAGE, 0));
	}
	say("~ %d", buffer[0]);
	say("status %d", reap(child));
}

CASE(private_mapping)
{
	int file = create("mapped");
	char *text;

	dprintf(file, "old %lx", entropy());
	text = map(PAGE, MAP_PRIVATE, file);
	memcpy(text, "new", 3);
	say("~ %s", text);
	say("memory %.3s, file %.3s", text, get(CHECK(open("mapped", O_RDONLY))));
}

CASE(mapping_and_calls_agree)
{
	int file = sized(create("mapped"));
	char *text = map(PAGE, MAP_SHARED, file);

	put(file, "written");
	say("%s", text);
	strcpy(text, "stored");
	CHECK(msync(text, PAGE, MS_SYNC));
	say("%s", get(CHECK(open("mapped", O_RDONLY))));
}

CASE(remap_and_discard)
{
	char *text = map(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	strcpy(text, "kept");
	text = (char *)CHECK((long)mremap(text, PAGE, 4096 * PAGE, MREMAP_MAYMOVE));
	text[4095 * PAGE] = 1;
	say("[%s]", text);
	CHECK(madvise(text, PAGE, MADV_DONTNEED));
	say("[%s]", text);
}
