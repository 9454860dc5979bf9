// SPDX-License-Identifier: MIT
/* Programs at the limits of what can be recorded. */
#include "cases.h"

#include <sys/resource.h>

static void limit(int resource, rlim_t value)
{
	CHECK(setrlimit(resource, &(struct rlimit){ value, value }));
}

/* Returns the last descriptor. */
static int use_up_descriptors(void)
{
	int last = -1;

	limit(RLIMIT_NOFILE, 64);
	for (int fd; (fd = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0;)
		last = fd;
	EXPECT(errno == EMFILE);
	return last;
}

static void become_echo(void)
{
	CHECK(execl("/bin/echo", "echo", "ran", NULL));
}

CASE(exec_with_little_memory)
{
	limit(RLIMIT_AS, 30 << 20);
	become_echo();
}

CASE(exec_with_no_free_descriptor)
{
	use_up_descriptors();
	become_echo();
}

CASE(path_first_seen_with_no_free_descriptor)
{
	int last = use_up_descriptors();

	CHECK(access("data", R_OK));
	for (int i = 0; i < 10; i++)
		CHECK(close(last - i));
	CHECK(access("data", R_OK));
}

CASE(write_under_a_read_only_mapping)
{
	int fd = create("file");
	const char *view;

	put(fd, "old");
	view = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, CHECK(open("file", O_RDONLY)), 0);
	EXPECT(view != MAP_FAILED);
	EXPECT(!reap(IN_CHILD(CHECK(pwrite(fd, "new", 3, 0)))));
	say("%s", view);
}
