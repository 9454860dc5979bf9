// SPDX-License-Identifier: MIT
/* Runs the command on pipes, and carries their bytes over the port. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/user/init/init.h"

/* The first three are our ends of the command's standard descriptors, or -1 once closed. */
enum {
	INPUT,
	OUTPUT,
	ERRORS,
	PORT,
	CHILDREN,
	TIMER,
	WATCHES
};

static struct pollfd watches[WATCHES];
static pid_t command;

/* Input that the command's pipe has not taken yet. The host sends no more until it is asked. */
static struct message input;
static size_t input_done;

static bool take_identity(char **identity)
{
	static gid_t groups[NGROUPS_MAX];
	size_t count = 0;

	for (char **group = identity + 2; *group && count < NGROUPS_MAX; group++)
		groups[count++] = strtoul(*group, NULL, 10);
	return !setgroups(count, groups) && !setgid(strtoul(identity[1], NULL, 10)) &&
	       !setuid(strtoul(identity[0], NULL, 10));
}

static _Noreturn void become_command(const struct job *job, const int ends[3])
{
	sigset_t none;
	int error;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	for (int fd = 0; fd < 3; fd++) {
		/* Only its owner can open a pipe again, as /dev/stdout does. */
		if (dup2(ends[fd], fd) < 0 || fchown(fd, strtoul(job->identity[0], NULL, 10), -1))
			_exit(125);
	}
	if (!take_identity(job->identity)) {
		perror("overdub: cannot take your identity in the guest");
		_exit(125);
	}
	environ = job->environment;
	execvp(job->arguments[0], job->arguments);
	error = errno;
	fprintf(stderr, "overdub: cannot run %s: %m\n", job->arguments[0]);
	_exit(error == ENOENT ? 127 : 126);
}

static void start_command(const struct job *job)
{
	int ends[3];

	for (int fd = 0; fd < 3; fd++) {
		int pair[2];

		must(pipe2(pair, O_CLOEXEC), "make a pipe");
		ends[fd] = pair[fd != INPUT];
		watches[fd].fd = pair[fd == INPUT];
		watches[fd].events = fd == INPUT ? 0 : POLLIN;
		fcntl(watches[fd].fd, F_SETFL, O_NONBLOCK);
	}
	command = must(fork(), "fork");
	if (!command)
		become_command(job, ends);
	for (int fd = 0; fd < 3; fd++)
		close(ends[fd]);
}

static void watch_the_rest(void)
{
	const struct itimerspec every_second = { { .tv_sec = 1 }, { .tv_sec = 1 } };
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	watches[CHILDREN].fd = must(signalfd(-1, &children, SFD_CLOEXEC), "watch for children");
	watches[TIMER].fd = must(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "make a timer");
	must(timerfd_settime(watches[TIMER].fd, 0, &every_second, NULL), "set the timer");
	watches[PORT].fd = port;
	watches[PORT].events = watches[CHILDREN].events = watches[TIMER].events = POLLIN;
}

static void close_stream(int stream)
{
	close(watches[stream].fd);
	watches[stream].fd = -1;
}

/* Returns whether there was any. */
static bool forward_output(int stream)
{
	char bytes[OD_MAX_PAYLOAD];
	ssize_t size = read(watches[stream].fd, bytes, sizeof(bytes));

	if (size > 0)
		port_send(stream == OUTPUT ? OD_PORT_STDOUT : OD_PORT_STDERR, bytes, size);
	else if (!size)
		close_stream(stream);
	return size > 0;
}

static void feed_input(void)
{
	ssize_t size = -1;

	if (!(watches[INPUT].revents & POLLERR))
		size = write(watches[INPUT].fd, input.payload + input_done,
			     input.header.size - input_done);
	if (size < 0) {
		close_stream(INPUT);
		return;
	}
	input_done += size;
	if (input_done == input.header.size) {
		watches[INPUT].events = 0;
		port_send(OD_PORT_WANT_INPUT, NULL, 0);
	}
}

static void obey_host(void)
{
	static struct message message;

	port_receive(&message);
	if (message.header.kind == OD_PORT_SIGNAL) {
		kill(-command, message.payload[0]);
	} else if (message.header.kind == OD_PORT_CLOSE) {
		close_stream(message.payload[0] == STDOUT_FILENO ? OUTPUT : ERRORS);
	} else if (!message.header.size) {
		close_stream(INPUT);
	} else {
		input = message;
		input_done = 0;
		watches[INPUT].events = POLLOUT;
	}
}

static void acknowledge(int watch)
{
	struct signalfd_siginfo room;

	must(read(watches[watch].fd, &room, sizeof(room)), "read an event");
}

/* Returns the command's status, or -1 while it runs. */
static int reap(void)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid == command)
			return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	}
	return -1;
}

static int relay(void)
{
	int status = -1;

	port_send(OD_PORT_WANT_INPUT, NULL, 0);
	while (status < 0) {
		must(poll(watches, WATCHES, -1), "poll");
		if (watches[INPUT].revents)
			feed_input();
		for (int stream = OUTPUT; stream <= ERRORS; stream++) {
			if (watches[stream].revents)
				forward_output(stream);
		}
		if (watches[PORT].revents)
			obey_host();
		if (watches[TIMER].revents) {
			acknowledge(TIMER);
			port_send(OD_PORT_ALIVE, NULL, 0);
		}
		if (watches[CHILDREN].revents) {
			acknowledge(CHILDREN);
			status = reap();
		}
	}
	return status;
}

int run_job(const struct job *job)
{
	int status;

	watch_the_rest();
	start_command(job);
	status = relay();

	/* A task that cannot be killed stops us here, which the host reports as a hang. */
	kill(-1, SIGKILL);
	while (wait(NULL) > 0)
		;
	while (forward_output(OUTPUT) || forward_output(ERRORS))
		;
	return status;
}
