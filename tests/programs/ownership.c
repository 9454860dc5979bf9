// SPDX-License-Identifier: MIT
/* Races that only a recorder of parallel threads has to get right. Each prints what it saw. */
#include "cases.h"

#define WORKERS 3
#define ROUNDS 60

static volatile unsigned long *words;
static volatile bool done;

static unsigned long mixed(unsigned long sum, unsigned long value)
{
	return sum * 31 + value;
}

/* Changes a word on each of the first @pages pages until it is told to stop. */
static void *scribble(void *pages)
{
	unsigned long sum = 0;

	for (unsigned long round = 0; !done; round++) {
		for (long page = 0; page < (long)pages; page++)
			sum = mixed(sum, words[page * PAGE / sizeof(*words)]++);
		if (round % 8 == 0)
			getppid();
	}
	return (void *)sum;
}

/* Calls @disturb again and again while threads scribble. */
static void amid_scribbles(unsigned long (*disturb)(void))
{
	pthread_t threads[WORKERS];
	unsigned long sum = 0;

	words = map(2 * PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	for (int i = 0; i < WORKERS; i++)
		threads[i] = start(scribble, (void *)2);
	for (int round = 0; round < ROUNDS; round++)
		sum = mixed(sum, disturb());
	done = true;
	for (int i = 0; i < WORKERS; i++)
		sum = mixed(sum, (unsigned long)join(threads[i]));
	say("~%lx", sum);
}

static unsigned long discard(void)
{
	return CHECK(madvise((void *)words, PAGE, MADV_DONTNEED));
}

CASE(discarded_pages)
{
	amid_scribbles(discard);
}

static unsigned long replace(void)
{
	char *fresh = map(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	*fresh = 7;
	CHECK((long)mremap(fresh, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, words));
	CHECK(munmap(map(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1), PAGE));
	return *words;
}

CASE(replaced_pages)
{
	amid_scribbles(replace);
}

static unsigned long look_from_a_child(void)
{
	return reap(IN_CHILD(_exit(mixed(words[0]++, words[PAGE / sizeof(*words)]) % 251)));
}

CASE(copy_on_write)
{
	amid_scribbles(look_from_a_child);
}

static void unprotect(int number, siginfo_t *info, void *context)
{
	CHECK(mprotect((void *)words, PAGE, PROT_READ | PROT_WRITE));
}

static unsigned long protect(void)
{
	CHECK(mprotect((void *)words, PAGE, entropy() % 2 ? PROT_READ : PROT_NONE));
	return *words;
}

CASE(protected_pages)
{
	handle(SIGSEGV, unprotect, 0);
	amid_scribbles(protect);
}

static unsigned long send_and_receive(void)
{
	unsigned long sent;
	int ends[2];

	CHECK(pipe(ends));
	CHECK(write(ends[1], (void *)words, sizeof(*words)));
	CHECK(read(ends[0], &sent, sizeof(sent)));
	CHECK(getrandom((void *)words, sizeof(*words), 0));
	CHECK(close(ends[0]));
	CHECK(close(ends[1]));
	return sent;
}

CASE(calls_race_with_code)
{
	amid_scribbles(send_and_receive);
}

static void *copy_across(void *backwards)
{
	char *from = (char *)words + (backwards ? PAGE : 0);
	char *to = (char *)words + (backwards ? 0 : PAGE);

	for (int round = 0; round < 3 * ROUNDS; round++) {
		char *source = from, *target = to;

		*from += round;
		asm volatile("movsq" : "+S"(source), "+D"(target) : : "memory");
		getppid();
	}
	return NULL;
}

CASE(one_instruction_needs_two_pages)
{
	pthread_t thread;

	words = map(2 * PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	thread = start(copy_across, "backwards");
	copy_across(NULL);
	join(thread);
	say("~%lx", *words);
}

static void count_for_ever(void)
{
	for (;;)
		++*words;
}

static pid_t start_counting(void)
{
	pid_t child;

	words = shared_page();
	child = IN_CHILD(count_for_ever());
	while (!*words)
		usleep(1000);
	usleep(5000);
	return child;
}

CASE(owner_is_killed)
{
	static const int signals[] = { SIGKILL, SIGTERM };

	for (int i = 0; i < 2; i++) {
		pid_t child = start_counting();

		CHECK(kill(child, signals[i]));
		say("~%lu", *words);
		EXPECT(reap(child) == -signals[i]);
		say("~%lu", *words);
	}
}

CASE(owner_is_stopped)
{
	pid_t child = start_counting();
	int status;

	CHECK(kill(child, SIGSTOP));
	RETRY(waitpid(child, &status, WUNTRACED));
	EXPECT(WIFSTOPPED(status));
	say("~%lu", *words);
	CHECK(kill(child, SIGKILL));
	EXPECT(reap(child) == -SIGKILL);
}

CASE(threads_stop_and_continue)
{
	pid_t child = IN_CHILD(amid_scribbles(look_from_a_child));
	int status;

	do {
		usleep(entropy() % 20000);
		CHECK(kill(child, SIGSTOP));
		RETRY(waitpid(child, &status, WUNTRACED));
	} while (WIFSTOPPED(status) && !CHECK(kill(child, SIGCONT)));
	EXPECT(!status);
}

CASE(exit_amid_scribbles)
{
	words = shared_page();
	for (int round = 0; round < 5; round++) {
		reap(IN_CHILD(start(scribble, (void *)1), start(scribble, (void *)1),
			      usleep(entropy() % 20000)));
		say("~%lu", *words);
	}
}
