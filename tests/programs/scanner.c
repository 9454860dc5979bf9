// SPDX-License-Identifier: MIT
/*
 * Searches memory until another thread calls that off. So the forced stop comes in a loop of the C
 * library's, whose registers hold only addresses. Each macro is a change.
 */
#include "check.h"

#define SIZE (64 << 20)

static volatile int called_off;

static __attribute__((noipa)) void prepare(void)
{
#ifdef PRINT
	fprintf(stderr, "searching %d bytes\n", SIZE);
#endif
}

static __attribute__((noipa)) char *search(char *from)
{
	return rawmemchr(from, 1);
}

static void *call_off(void *unused)
{
	usleep(5000);
	called_off = 1;
	return unused;
}

int main(void)
{
	char *bytes = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_t other = start(call_off, NULL);
	long searches = 0;

	bytes[SIZE - 1] = 1;
	prepare();
#ifdef REHEARSE
	search(bytes + SIZE - 4096);
#endif
	for (; !called_off; searches++)
		search(bytes);
	join(other);
	say("~ %ld searches", searches);
}
