/* The manual's example: a server that answers a line of numbers with their mean. It has bugs. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void answer(int client, char *line)
{
	int sum = 0, count = 0;

	for (char *word = strtok(line, " \r\n"); word; word = strtok(NULL, " \r\n")) {
		sum += atoi(word);
		count++;
	}
	dprintf(client, "%d\n", sum / count);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(atoi(argv[argc - 1])),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
	char line[256];

	setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 8)) {
		perror("mean");
		return 1;
	}
	for (;;) {
		FILE *client = fdopen(accept(listener, NULL, NULL), "r");

		while (fgets(line, sizeof(line), client))
			answer(fileno(client), line);
		fclose(client);
	}
}
