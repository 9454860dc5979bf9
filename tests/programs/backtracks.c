// SPDX-License-Identifier: MIT
/*
 * Each case builds up some state, makes a call that the search misjudges, and then uses and spoils
 * that state. Build with -DCHANGED=0 and with -DCHANGED=1. A second argument says how many calls
 * come first.
 */
#include "cases.h"

#include <sys/shm.h>
#include <sys/stat.h>

#define THREADS 3

static unsigned long total;
static pthread_barrier_t barrier;

static void warm_up(void)
{
	for (long i = arguments[2] ? atol(arguments[2]) : 100; i; i--)
		total += entropy();
}

/*
 * The change takes out a long run of calls. Adding the random read after it looks cheaper than
 * deleting them all, until the rest fail to match. Only a second run gets the recorded number.
 */
static void mislead(void)
{
	unsigned char byte;

	for (int i = 0; !CHANGED && i < 40; i++)
		getppid();
	CHECK(getrandom(&byte, 1, 0));
	total += byte;
	say("the byte makes it %lu", total);
}

static void show(int fd)
{
	char text[128] = "";
	struct stat status;

	CHECK(pread(fd, text, sizeof(text) - 1, 0));
	CHECK(fstat(fd, &status));
	say("%s, %ld bytes, mode %o", text, status.st_size, status.st_mode);
}

static void show_path(const char *path)
{
	int fd = CHECK(open(path, O_RDONLY));

	show(fd);
	close(fd);
}

/* The change writes it in two parts, so that reads come from the sandbox, not the recording. */
static int fill(int fd, const char *text)
{
	if (CHANGED)
		CHECK(write(fd, text++, 1));
	put(fd, text);
	return fd;
}

CASE(alone)
{
	long *kept = map(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	long *wiped = map(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	CHECK(madvise(kept, PAGE, MADV_DONTFORK));
	CHECK(madvise(wiped, PAGE, MADV_WIPEONFORK));
	kept = mremap(kept, PAGE, 1000 * PAGE, MREMAP_MAYMOVE);
	*kept = *wiped = 7;
	warm_up();
	for (int i = 0; i < 3000; i++)
		say("%100d", i);
	mislead();
	say("%ld %ld", ++*kept, ++*wiped);
	say("%d", reap(IN_CHILD(_exit(*wiped))));
}

static void *work(void *number)
{
	unsigned long own = entropy();

	pthread_barrier_wait(&barrier);
	if (!number) {
		warm_up();
		mislead();
	}
	pthread_barrier_wait(&barrier);
	return (void *)(own + entropy() + total);
}

CASE(huge_shared_mappings)
{
	const long size = 1L << 40;
	int fd = CHECK(memfd_create("heap", 0));
	long *places[2];

	CHECK(ftruncate(fd, size));
	places[0] = map(size, MAP_SHARED, fd) + size / 2;
	places[1] = map(size, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1) + size / 2;
	close(fd);
	*places[0] = *places[1] = 1;
	warm_up();
	mislead();
	for (int i = 0; i < 2; i++)
		say("%ld %ld", places[i][0]++, places[i][size / 32]++);
}

CASE(threads)
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&barrier, NULL, THREADS);
	for (long i = 0; i < THREADS; i++)
		threads[i] = start(work, (void *)i);
	for (long i = 0; i < THREADS; i++)
		say("%p", join(threads[i]));
}

CASE(processes)
{
	int segment = CHECK(shmget(IPC_PRIVATE, PAGE, 0600)), orders[2];
	unsigned long *shared = shared_page(), *attached = shmat(segment, NULL, 0);
	pid_t waiter, worker;

	CHECK(shmctl(segment, IPC_RMID, NULL));
	CHECK(pipe(orders));
	*shared = *attached = 5;
	waiter = IN_CHILD({
		unsigned long *own = shared_page();

		*own = entropy();
		CHECK(mprotect(own, PAGE, PROT_NONE));
		say("told %c", *get(orders[0]));
		CHECK(mprotect(own, PAGE, PROT_READ | PROT_WRITE));
		say("%lu", *own += *shared += 3);
	});
	worker = IN_CHILD({
		warm_up();
		mislead();
		*shared += total;
		*attached *= 2;
		put(orders[1], "x");
	});
	reap(worker);
	reap(waiter);
	say("%lu %lu", *shared, *attached);
}

CASE(files)
{
	int log = fill(create("log"), "begun"), unnamed = fill(create("unnamed"), "no name");
	int memory = fill(CHECK(memfd_create("memory", 0)), "in memory");
	char *mapped = map(PAGE, MAP_SHARED, fill(create("mapped"), "aaaa"));

	CHECK(unlink("unnamed"));
	CHECK(mkdir("folder", 0750));
	CHECK(symlink("folder/pid", "link"));
	close(fill(create("folder/pid"), "123"));
	close(fill(create("old"), "to be renamed"));
	warm_up();
	mislead();

	show(log), show(unnamed), show(memory), show_path("link"), show_path("old");
	say("%c", mapped[1]++);
	dprintf(log, ", and went on with %lu", total);
	CHECK(fchmod(log, 0640));
	CHECK(ftruncate(unnamed, 2));
	put(memory, ", and more");
	close(log), close(unnamed), close(memory);
	CHECK(unlink("link") | unlink("folder/pid") | rmdir("folder"));
	CHECK(rename("old", "new"));
	CHECK(mkdir("later", 0700));
	dprintf(CHECK(open("later/result", O_WRONLY | O_CREAT | O_EXCL, 0600)), "%lu", total);
}

/* The recorded run leaves the first file alone, and never sees the second. */
CASE(files_of_the_host)
{
	int found = CHECK(open("found", O_RDWR));

	if (CHANGED)
		close(CHECK(open("early", O_RDONLY)));
	warm_up();
	mislead();
	show(found);
	if (CHANGED)
		close(CHECK(open("late", O_RDONLY)));
}

/* No snapshot can give this descriptor its file back. */
CASE(removed_while_open)
{
	int fd = fill(create("file"), "first");

	warm_up();
	mislead();
	put(fd, ", second");
	show_path("file");
	CHECK(unlink("file"));
}

CASE(removed_while_mapped)
{
	int fd = fill(create("file"), "first");
	char *mapped = map(PAGE, MAP_SHARED, fd);

	close(fd);
	warm_up();
	mislead();
	mapped[0]++;
	show_path("file");
	CHECK(unlink("file"));
}

/* No decision helps, so the search tries all that it may. */
CASE(deadlock)
{
	int ends[2];

	CHECK(pipe(ends));
	warm_up();
	for (int i = 0; i < 3; i++)
		mislead();
	if (CHANGED)
		get(ends[0]);
}

CASE(modes_and_times)
{
	int fds[] = { fill(create("named"), "text"), fill(create("unnamed"), "text") };
	struct stat status;

	CHECK(unlink("unnamed"));
	for (int i = 0; i < 2; i++)
		CHECK(futimens(fds[i], (struct timespec[]){ { 5, 0 }, { 7, 0 } }));
	warm_up();
	mislead();
	for (int i = 0; i < 2; i++) {
		CHECK(fstat(fds[i], &status));
		say("%o %ld %ld", status.st_mode, status.st_atime, status.st_mtime);
		put(fds[i], ", and more");
		CHECK(fchmod(fds[i], 0640));
	}
}

CASE(holes_and_appends)
{
	int sparse = fill(CHECK(memfd_create("sparse", 0)), "start");
	int appends = fill(CHECK(open("log", O_WRONLY | O_CREAT | O_APPEND, 0600)), "first");
	int reads = CHECK(open("log", O_RDONLY));
	char bytes[3][8] = { "" };

	CHECK(unlink("log"));
	CHECK(pwrite(sparse, "end", 3, 100 * PAGE));
	warm_up();
	mislead();
	/* No recorded call has these offsets, so the changed program's come from the files. */
	for (int i = 0; CHANGED && i < 3; i++) {
		CHECK(pread(sparse, bytes[i], 7, 50 * i * PAGE));
		EXPECT(!strcmp(bytes[i], (char *[]){ "start", "", "end" }[i]));
	}
	show(reads);
	CHECK(ftruncate(sparse, 0));
	CHECK(pwrite(sparse, "middle", 6, 50 * PAGE));
	CHECK(ftruncate(appends, 0));
	put(appends, "other, and longer");
}

CASE(named_later)
{
	int fd = fill(CHECK(open(".", O_TMPFILE | O_RDWR, 0644)), "text");
	char path[32];

	warm_up();
	mislead();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	CHECK(linkat(AT_FDCWD, path, AT_FDCWD, "result", AT_SYMLINK_FOLLOW));
	show_path("result");
}

/* That takes the page which the program altered, from its checkpoint too. */
CASE(truncated_while_mapped)
{
	int fd = fill(create("file"), "aaaa");
	char *mapped = map(PAGE, MAP_PRIVATE, fd);

	CHECK(unlink("file"));
	mapped[0]++;
	warm_up();
	mislead();
	say("%.4s", mapped);
	CHECK(ftruncate(fd, 0));
}
