// SPDX-License-Identifier: MIT
/* Serves COUNT made-up requests over MEGABYTES of memory, with ROUNDS of work for each. */
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

long request;
char *memory;

__attribute__((noipa)) unsigned mix(unsigned value)
{
	return (value ^ value >> 13) * 0x5bd1e995;
}

__attribute__((noipa)) void handle(unsigned key, long size, long rounds)
{
	while (rounds--)
		key = mix(key);
	memory[key % size]++;
}

int main(int argc, char **argv)
{
	long count, size, rounds;

	if (argc != 4)
		return 2;
	count = atol(argv[1]), size = atol(argv[2]) << 20, rounds = atol(argv[3]);
	memory = memset(malloc(size), 1, size);
	for (request = 0; request < count; request++) {
		unsigned key;

		if (getrandom(&key, sizeof(key), 0) < 0)
			return 1;
		handle(key, size, rounds);
	}
	return 0;
}
