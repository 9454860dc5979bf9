// SPDX-License-Identifier: MIT
/* Counts the distinct edges that the instrumented code has taken. */
#include <stdbool.h>
#include <stdint.h>

unsigned int fuzz_edges;

void __sanitizer_cov_trace_pc(void)
{
	static bool taken[1 << 20];
	static uintptr_t previous;
	/* Relative, so that a seed gives the same run wherever the library is loaded. */
	uintptr_t here = (uintptr_t)__builtin_return_address(0) - (uintptr_t)taken;
	bool *edge = &taken[(here ^ previous) % sizeof(taken)];

	fuzz_edges += !*edge;
	*edge = true;
	previous = here * 31;
}
