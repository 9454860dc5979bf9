// SPDX-License-Identifier: MIT
/* The guest's life, from its first process to power-off. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/user/init/init.h"

#define SYSLOG_ACTION_CONSOLE_LEVEL 8
#define ALL_BUT_DEBUG 7

/* Returns the strings of a file in which each ends with a zero byte, and then NULL. */
static char **read_strings(const char *path)
{
	int fd = must(open(path, O_RDONLY), "open the job");
	size_t size = must(lseek(fd, 0, SEEK_END), "measure the job");
	char **strings = calloc(size + 1, sizeof(*strings));
	char *text = calloc(size + 1, 1);
	size_t count = 0;

	must(strings && text ? pread(fd, text, size, 0) : -1, "read the job");
	for (char *next = text; next < text + size; next += strlen(next) + 1)
		strings[count++] = next;
	close(fd);
	return strings;
}

int main(void)
{
	const struct rlimit descriptors = { 1024, 524288 };
	unsigned char status;
	struct job job;

	/* It kills every process and powers off, which must never happen to another machine. */
	if (getpid() != 1 || !getenv("OVERDUB_GUEST")) {
		fputs("overdub-init runs only in the guest of `overdub vm`\n", stderr);
		return 125;
	}
	must(mount("devtmpfs", "/dev", "devtmpfs", 0, NULL), "mount /dev");
	port_open();
	port_send(OD_PORT_ALIVE, NULL, 0);
	klogctl(SYSLOG_ACTION_CONSOLE_LEVEL, NULL, ALL_BUT_DEBUG);

	job.directory = read_strings("/directory")[0];
	job.identity = read_strings("/identity");
	job.arguments = read_strings("/arguments");
	job.environment = read_strings("/environment");
	umask(strtoul(read_strings("/umask")[0], NULL, 10));
	seed_randomness();
	enter_host_files(job.directory);
	start_processors();
	start_loopback();
	setrlimit(RLIMIT_NOFILE, &descriptors);

	status = run_job(&job);
	must(syncfs(must(open(".", O_RDONLY), "open the current directory")), "write the files");
	port_send(OD_PORT_EXIT, &status, sizeof(status));
	power_off();
}
