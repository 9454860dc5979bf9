// SPDX-License-Identifier: MIT
/* Uses rdrand without asking cpuid, so the recorder cannot know the value that it prints. */
#include "check.h"

int main(int argc, char **argv)
{
	unsigned long value;

	asm volatile("1: rdrand %0; jnc 1b" : "=r"(value));
	/* The difference comes late in a long write, whose size is always the same. */
	dprintf(argc > 1 ? create(argv[1]) : STDOUT_FILENO, "%200s%016lx\n", "", value);
}
