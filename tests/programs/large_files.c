// SPDX-License-Identifier: MIT
/* Changes to what a program does with "large", which has "first" at its start and "far" at FAR. */
#include "cases.h"

#include <sys/mman.h>

#define FAR (50 << 20)

static const char *text_at(int fd, off_t offset)
{
	static char text[6];

	CHECK(pread(fd, text, 5, offset));
	return text;
}

static int updated_table(void)
{
	int fd = CHECK(open("large", O_RDWR));

	text_at(fd, 0);
	CHECK(pwrite(fd, "AB", 2, 0));
	return fd;
}

CASE(unchanged)
{
	puts(text_at(updated_table(), 0));
}

CASE(other_calls)
{
	int fd = CHECK(open(CHANGED ? "./large" : "large", O_RDWR));
	char text[6] = "";

	if (CHANGED) {
		text_at(fd, FAR);
		CHECK(pwrite(fd, "A", 1, 0));
		CHECK(pwrite(fd, "B", 1, 1));
		puts(text_at(fd, 0));
		return;
	}
	CHECK(write(fd, "AB", 2));
	CHECK(read(fd, text, 3));
	printf("AB%s\n", text);
	CHECK(lseek(fd, FAR, SEEK_SET));
	CHECK(read(fd, text, 5));
}

CASE(log)
{
	int log = CHECK(open("large", O_WRONLY | O_APPEND));

	CHECK(write(log, "one ", CHANGED ? 2 : 4));
	if (CHANGED)
		CHECK(write(log, "e ", 2));
	CHECK(rename("large", "rotated"));
	CHECK(creat("large", 0600));
}

CASE(same_bytes_written)
{
	int fd = updated_table();
	const char *text = text_at(fd, FAR);

	if (CHANGED)
		CHECK(pwrite(fd, text, 5, FAR));
}

CASE(far_read)
{
	puts(text_at(CHECK(open("large", O_RDONLY)), CHANGED ? FAR : 0));
}

CASE(far_read_of_table)
{
	puts(text_at(updated_table(), CHANGED ? FAR : 0));
}

CASE(far_mapping)
{
	int fd = CHECK(open("large", O_RDONLY));

	printf("%.5s\n",
	       CHANGED ? (char *)mmap(NULL, 5, PROT_READ, MAP_PRIVATE, fd, FAR) : text_at(fd, 0));
}

CASE(far_mapping_of_added_open)
{
	int fd = CHECK(open("large", O_RDONLY));

	text_at(fd, 0);
	if (CHANGED)
		printf("%.5s\n", (char *)mmap(NULL, 5, PROT_READ, MAP_SHARED,
					      CHECK(open("large", O_RDONLY)), FAR));
}

CASE(mapped_again)
{
	char *view = NULL;

	for (int i = 0; i <= CHANGED; i++)
		view = mmap(NULL, FAR + 5, PROT_READ, MAP_SHARED, CHECK(open("large", O_RDONLY)),
			    0);
	printf("%.5s\n", view + FAR);
}

CASE(read_before_blind_write)
{
	int fd = CHECK(open("large", O_RDWR));

	if (CHANGED)
		text_at(fd, FAR);
	CHECK(pwrite(fd, "FAR", 3, FAR));
}

CASE(other_write)
{
	CHECK(pwrite(updated_table(), CHANGED ? "Far" : "FAR", 3, FAR));
}

CASE(dropped_write)
{
	int fd = updated_table();

	text_at(fd, FAR);
	if (!CHANGED)
		CHECK(pwrite(fd, "FAR", 3, FAR));
}

CASE(zeros_written)
{
	int fd = updated_table();

	if (CHANGED)
		CHECK(pwrite(fd, "\0\0", 3, FAR));
}

CASE(vast)
{
	int fd = CHECK(creat("vast", 0600));

	CHECK(ftruncate(fd, 1l << 41));
	CHECK(pwrite(fd, CHANGED ? "b" : "a", 1, 1l << 40));
}
