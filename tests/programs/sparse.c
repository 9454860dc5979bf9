/* SPDX-License-Identifier: MIT */
/* Maps far more than any machine could fill in, and uses a few pages of it. */
#include "cases.h"

#define HUGE (1L << 40)

static int sized(int fd)
{
	CHECK(ftruncate(fd, HUGE));
	return fd;
}

static char *middle_of(int flags, int fd)
{
	return (char *)map(HUGE, flags | MAP_NORESERVE, fd) + HUGE / 2;
}

static void *answer(void *flag)
{
	while (*(volatile char *)flag != 1)
		;
	*(volatile char *)flag = 2;
	return NULL;
}

/* The threads spin for each other, so the recorder must stop them by force. */
static void use(char *bytes)
{
	pthread_t thread = start(answer, bytes + PAGE);

	say("found \"%s\"", bytes);
	strcpy(bytes + HUGE / 4, "stored");
	((volatile char *)bytes)[PAGE] = 1;
	while (((volatile char *)bytes)[PAGE] != 2)
		;
	join(thread);
	bytes[PAGE] = 0;
	say("%s", bytes + HUGE / 4);
}

CASE(memfd)
{
	int fd = sized(memfd_create("heap", 0));

	CHECK(pwrite(fd, "written", 7, HUGE / 2));
	use(middle_of(MAP_SHARED, fd));
}

CASE(shared_file)
{
	use(middle_of(MAP_SHARED, CHECK(open("holes", O_RDWR))));
}

CASE(private_file)
{
	use(middle_of(MAP_PRIVATE, CHECK(open("holes", O_RDONLY))));
}

CASE(shared_memory)
{
	use(middle_of(MAP_SHARED | MAP_ANONYMOUS, -1));
}

CASE(private_memory)
{
	use(middle_of(MAP_PRIVATE | MAP_ANONYMOUS, -1));
}

CASE(reads)
{
	int fd = CHECK(open("holes", O_RDONLY));

	for (long offset = 0; offset < HUGE; offset += HUGE / 4) {
		CHECK(lseek(fd, offset, SEEK_SET));
		say("read \"%s\"", get(fd));
	}
}
