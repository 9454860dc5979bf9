// SPDX-License-Identifier: MIT
/*
 * Two threads wait for each other in a loop that only a forced stop ends, so what they print shows
 * where each stop came. That is nearly always inside one instruction with STRINGS, and in padding
 * before a return with PADDING. With LEFTOVER, it is where a register holds a value that is not
 * read. With REPORT, each wait is followed by the calls that a logger makes. Each other macro is a
 * change.
 */
#include "check.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#define LEGS 4

static volatile int leg;

#ifdef PADDING
static __attribute__((noipa)) void idle(void)
{
	asm volatile(".rept 200; nop; .endr; jmp 1f; ud2; 1:");
}
#endif

static __attribute__((noipa)) unsigned long wait_for(int wanted, unsigned long limit)
{
	unsigned long turns = 0;

	for (; leg != wanted && turns < limit; turns++) {
#ifdef STRINGS
		static char bytes[1 << 16];
		void *at = bytes;
		size_t size = sizeof(bytes);

		asm volatile("rep stosb" : "+D"(at), "+c"(size) : "a"(turns) : "memory");
#endif
#ifdef PADDING
		idle();
#endif
#ifdef LEFTOVER
		asm volatile(".rept 50; lea %c1(%0), %%r11; .endr"
			     :
			     : "r"(turns), "i"(LEFTOVER)
			     : "r11");
#endif
	}
	return turns;
}

static inline void report(const char *text)
{
	static int lock;

	syscall(SYS_futex, &lock, FUTEX_WAKE_PRIVATE, 1);
	now();
	fputs(text, stderr);
}

static void *run(void *first)
{
	for (int mine = !first; mine < LEGS; mine += 2) {
#ifdef PRINT
		fprintf(stderr, "waiting for %d\n", mine);
#endif
#ifdef ANNOUNCE
		report("about to wait\n");
#endif
#ifdef REHEARSE
		wait_for(-1, 1000);
#endif
		unsigned long turns = wait_for(mine, -1);

#ifdef REPORT
		report("done\n");
#endif
		say("~ %lu turns", turns);
		leg = mine + 1;
	}
	return NULL;
}

int main(void)
{
	pthread_t other = start(run, NULL);

	run(&other);
	join(other);
}
