// SPDX-License-Identifier: MIT
/* With $EARLY, a child ends before its recorded calls on a directory's descriptor. */
#include "check.h"

#include <sys/stat.h>

static void use_directory(void)
{
	int directory = CHECK(open(".", O_RDONLY | O_DIRECTORY));

	if (getenv("EARLY"))
		abort();
	CHECK(mkdirat(directory, "made", 0700));
	CHECK(unlinkat(directory, "made", AT_REMOVEDIR));
}

int main(void)
{
	say("%d", reap(IN_CHILD(use_directory())));
}
