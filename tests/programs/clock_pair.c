// SPDX-License-Identifier: MIT
/* Prints the offset between two clocks, after chores that -DCHANGED=1 leaves out. */
#include "check.h"

int main(void)
{
	struct timespec boot, real;

	for (int i = 0; i < 3 && !CHANGED; i++)
		close(dup(STDIN_FILENO));
	clock_gettime(CLOCK_BOOTTIME, &boot);
	clock_gettime(CLOCK_REALTIME, &real);
	/* What follows must not tell the search that the two reads were the recorded ones. */
	if (CHANGED)
		getppid();
	say("%ld", real.tv_nsec - boot.tv_nsec);
}
