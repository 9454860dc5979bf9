// SPDX-License-Identifier: MIT
/* Changes that reach the same thing by another name, or another thing by the same call. */
#include <sys/time.h>

#include "cases.h"

CASE(stdout_by_its_path)
{
	put(CHANGED ? CHECK(open("/dev/stdout", O_WRONLY)) : 1, "hello\n");
}

CASE(other_clock)
{
	struct timespec now;

	CHECK(clock_gettime(CHANGED ? CLOCK_MONOTONIC : CLOCK_REALTIME, &now));
	say("done");
}

CASE(other_call_for_the_time)
{
	struct timespec precise;
	struct timeval now;

	CHECK(CHANGED ? gettimeofday(&now, NULL) : clock_gettime(CLOCK_REALTIME, &precise));
	say("done");
}
