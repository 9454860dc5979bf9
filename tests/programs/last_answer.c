/* Answers clients at the port in argv[1] until it is stopped. $CHANGE places added calls. */
#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void stop(int number)
{
	getuid();
	getpid();
	_exit(number != SIGTERM);
}

static void log_line(char place)
{
	if (*(getenv("CHANGE") ?: "") == place) {
		getuid();
		getpid();
	}
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET,
				       htons(atoi(argv[argc - 1])),
				       { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0), fd;
	char request[16];

	signal(SIGTERM, stop);
	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 1))
		return 1;
	while ((fd = accept(listener, NULL, NULL)) >= 0) {
		if (read(fd, request, sizeof(request)) > 0) {
			log_line('1');
			if (write(fd, "answer", 6) != 6)
				return 1;
			log_line('2');
			if (write(STDOUT_FILENO, "served\n", 7) != 7)
				return 1;
		}
		close(fd);
	}
	return 1;
}
