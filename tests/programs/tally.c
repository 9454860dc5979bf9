/*
 * A server that answers each line with the sum of the numbers so far, until it reads "quit".
 *
 * Each macro makes one kind of candidate for validation:
 *   CHATTY    also logs to stderr
 *   WRONG     drops the sign of a number
 *   CRASHES   faults on a negative number
 *   SPINS     loops for ever on one
 *   RANTS     does so too, and writes that many bytes to LOG each time round
 *   DOZES     sleeps for ever on one, a second at a time
 *   LOCKS     waits for a lock that it holds on one
 *   REFUSES   rejects its configuration
 */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long negative(long number)
{
#if defined(WRONG)
	number = -number;
#elif defined(CRASHES)
	number = *(volatile long *)NULL;
#elif defined(SPINS)
	for (;;)
		__asm__ volatile("");
#elif defined(RANTS)
	static char complaint[RANTS] = "cannot add that; trying again\n";

	for (FILE *log = LOG;;)
		fwrite(complaint, sizeof(complaint), 1, log);
#elif defined(DOZES)
	for (;;)
		sleep(1);
#elif defined(LOCKS)
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);
	pthread_mutex_lock(&lock);
#endif
	return number;
}

static void serve(int client)
{
	static long sum;
	FILE *lines = fdopen(client, "r");
	char line[64];

	while (fgets(line, sizeof(line), lines)) {
		long number = atol(line);

		if (!strcmp(line, "quit\n"))
			exit(0);
#ifdef CHATTY
		fprintf(stderr, "adding %ld\n", number);
#endif
		sum += number < 0 ? negative(number) : number;
		dprintf(client, "sum %ld\n", sum);
	}
	fclose(lines);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(atoi(argv[argc - 1])),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	int listener = socket(AF_INET, SOCK_STREAM, 0);

#ifdef REFUSES
	fputs("tally: unknown directive \"colour\" in tally.conf\n", stderr);
	return 1;
#endif
	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 8))
		return 1;
	for (;;)
		serve(accept(listener, NULL, NULL));
}
