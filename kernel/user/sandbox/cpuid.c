// SPDX-License-Identifier: MIT
/* Shows the explorer what the CPU under the sandbox offers. */
#include <cpuid.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernel/user/sandbox/sandbox.h"

void print_cpuid(int count, char **numbers)
{
	for (int i = 0; i + 1 < count; i += 2) {
		unsigned int eax = 0, ebx = 0, ecx = 0, edx = 0;

		__get_cpuid_count(strtoul(numbers[i], NULL, 0), strtoul(numbers[i + 1], NULL, 0),
				  &eax, &ebx, &ecx, &edx);
		printf("%u %u %u %u\n", eax, ebx, ecx, edx);
	}
}
