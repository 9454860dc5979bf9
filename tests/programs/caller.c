/* Talks to an echo service at the port in argv[1]. $CHANGE names an edit to it. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct sockaddr_in service = { .sin_family = AF_INET };

static int changed(const char *name)
{
	return !strcmp(getenv("CHANGE") ?: "", name);
}

static void look_up(void)
{
	struct stat status;

	stat("/etc/passwd", &status);
	stat("/etc/group", &status);
}

static void ask(const char *question)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	char answer[64] = "";

	if (connect(fd, (struct sockaddr *)&service, sizeof(service)) ||
	    write(fd, question, strlen(question)) < 0 || read(fd, answer, sizeof(answer) - 1) < 0)
		exit(1);
	close(fd);
	printf("%s: %s\n", question, answer);
}

static void count(void)
{
	int fd;

	if (changed("spare_socket"))
		close(socket(AF_INET, SOCK_DGRAM, 0));
	if (changed("kept_socket"))
		socket(AF_INET, SOCK_DGRAM, 0);
	if (changed("user_id"))
		getuid();
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	getuid();
	for (int i = 0; i < 2; i++)
		sendto(fd, changed("other_count") ? "misses:1" : "visits:1", 8, 0,
		       (struct sockaddr *)&service, sizeof(service));
}

int main(int argc, char **argv)
{
	service.sin_port = htons(atoi(argv[argc - 1]));
	service.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	count();
	for (int i = 0; changed("long_start") && i < 2000; i++)
		getppid();
	if (changed("process_id") || changed("long_start"))
		getpid();
	if (changed("look_up"))
		look_up();
	if (changed("pause"))
		usleep(1000);
	if (!changed("one_less"))
		ask("the first question");
	usleep(1000);
	getpid();
	look_up();
	ask("the second question");
	return 0;
}
