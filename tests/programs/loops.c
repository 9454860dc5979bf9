/*
 * Echoes its input, and on reading "." ends as its argument says: it exits, waits to be
 * terminated, computes until then, or handles that by exiting.
 *
 * With BEFORE or AFTER, it repeats that statement for ever, around its last answer.
 */
#include <signal.h>
#include <string.h>
#include <unistd.h>

static void leave(int number)
{
	_exit(number != SIGTERM);
}

int main(int argc, char **argv)
{
	const char *ending = argv[argc - 1];
	char byte = 0;

	if (!strcmp(ending, "handles"))
		signal(SIGTERM, leave);
	while (byte != '.' && read(0, &byte, 1) == 1) {
#ifdef BEFORE
		while (byte == '.')
			BEFORE;
#endif
		if (write(1, &byte, 1) != 1)
			return 1;
	}
#ifdef AFTER
	for (;;)
		AFTER;
#endif
	while (!strcmp(ending, "computes"))
		__asm__ volatile("");
	return strcmp(ending, "exits") ? pause() : 0;
}
