// SPDX-License-Identifier: MIT
/*
 * Writes to a large heap in stretches of code that only a forced stop ends. The sum that it then
 * prints differs in a replay that lacks any such write.
 */
#include "cases.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#define SIZE (32 << 20)
#define WORDS (SIZE / sizeof(long))
#define WP_ASYNC (1 << 15)

static volatile int wanted, served;

static void *serve(void *unused)
{
	for (;; served = wanted)
		usleep(1000);
	return unused;
}

static unsigned long *map_at(void *address, size_t size)
{
	void *memory = mmap(address, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

	EXPECT(memory != MAP_FAILED);
	return memory;
}

static unsigned long *fill(unsigned long *heap)
{
	unsigned long state = entropy();

	for (size_t i = 0; i < WORDS; i++)
		heap[i] = state = state * 6364136223846793005UL + 1442695040888963407UL;
	return heap;
}

/* Each call writes to other pages than the last. */
static void scribble(volatile unsigned long *heap)
{
	unsigned long sum = 0;

	for (size_t i = (wanted + 1) * PAGE; i < WORDS; i += WORDS / 16)
		heap[i] += i;
	for (wanted++; served != wanted;)
		heap[0]++;
	getppid();
	for (size_t i = 0; i < WORDS; i += PAGE / sizeof(long))
		sum = sum * 31 + heap[i];
	say("~ %lx", sum);
}

static unsigned long *begin(void)
{
	unsigned long *heap = fill(map_at(NULL, SIZE));

	start(serve, NULL);
	scribble(heap);
	return heap;
}

CASE(untouched)
{
	unsigned long *heap = begin();

	scribble(heap);
	scribble(heap);
}

CASE(moved)
{
	unsigned long *heap = begin();

	heap = mremap(heap, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, map_at(NULL, SIZE));
	EXPECT(heap != MAP_FAILED);
	scribble(heap);
	scribble(heap);
}

/* Only what the kernel has joined into one mapping can grow. */
CASE(joined)
{
	unsigned long *heap = begin();

	map_at(heap + WORDS / 2, SIZE / 2);
	heap[WORDS - 1] = 1;
	heap = mremap(heap, SIZE, 2 * SIZE, MREMAP_MAYMOVE);
	EXPECT(heap != MAP_FAILED);
	scribble(heap);
}

CASE(dropped_and_protected)
{
	unsigned long *heap = begin();

	CHECK(madvise(heap, SIZE / 2, MADV_DONTNEED));
	CHECK(mprotect(heap, SIZE, PROT_NONE));
	CHECK(mprotect(heap, SIZE, PROT_READ | PROT_WRITE));
	scribble(heap);
}

CASE(forked)
{
	unsigned long *heap = begin();

	EXPECT(!reap(IN_CHILD(start(serve, NULL); scribble(heap); scribble(heap))));
	scribble(heap);
}

CASE(huge_pages)
{
	unsigned long *heap = map_at(NULL, SIZE);

	madvise(heap, SIZE, MADV_HUGEPAGE);
	fill(heap);
	start(serve, NULL);
	scribble(heap);
	scribble(heap);
}

/* For a run with no recorder. */
CASE(can_track)
{
	struct uffdio_api api = { .api = UFFD_API, .features = WP_ASYNC };

	exit(!!ioctl(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY), UFFDIO_API, &api));
}
