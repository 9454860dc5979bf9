/* SPDX-License-Identifier: MIT */
/* Changes to a program's use of memory. Build with -DCHANGED=0 and with -DCHANGED=1. */
#include "cases.h"

#include <sys/resource.h>
#include <sys/shm.h>

static void allocate(size_t size)
{
	void *volatile block = malloc(size);

	say(block ? "granted" : "refused");
}

static void allocate_under(int resource)
{
	CHECK(setrlimit(resource, &(struct rlimit){ 512 << 20, 512 << 20 }));
	allocate(CHANGED ? 600 << 20 : 100 << 20);
}

CASE(past_the_address_limit)
{
	allocate_under(RLIMIT_AS);
}

CASE(past_the_data_limit)
{
	allocate_under(RLIMIT_DATA);
}

CASE(write_to_a_view)
{
	int fd = CHECK(open(arguments[0], O_RDONLY));
	void *view = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0);

	say("%d", mprotect(view, PAGE, PROT_READ | (CHANGED ? PROT_WRITE : 0)));
}

CASE(low_mapping)
{
	long address = (long)map(PAGE << CHANGED, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1);

	say("%d pages at a %s address", 1 << CHANGED, address >> 31 ? "high" : "low");
}

CASE(more_than_any_machine_has)
{
	allocate(CHANGED ? 1L << 45 : 1 << 20);
}

CASE(store_for_an_outsider)
{
	*(char *)map(PAGE, MAP_SHARED, 9) = CHANGED;
}

CASE(segment_of_an_outsider)
{
	*(char *)CHECK((long)shmat(CHECK(shmget(atoi(arguments[2]), PAGE, 0)), NULL, 0)) = CHANGED;
}

CASE(word_from_an_outsider)
{
	volatile char *word = map(PAGE, MAP_SHARED, CHECK(open("board", O_RDWR)));

	close(create("mapped"));
	get(CHECK(open("fifo", O_RDONLY)));
	_exit(*word != 'y');
}
