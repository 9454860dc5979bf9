// SPDX-License-Identifier: MIT
#include "kernel/user/drain/signals.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "kernel/user/drain/rings.h"

int signals_take_over(void)
{
	sigset_t set;
	int fd;

	sigfillset(&set);
	sigdelset(&set, SIGTSTP);
	sigdelset(&set, SIGTTIN);
	sigdelset(&set, SIGTTOU);
	sigprocmask(SIG_BLOCK, &set, NULL);
	/* If the caller ignores it, the kernel throws the program's exit status away. */
	signal(SIGCHLD, SIG_DFL);
	fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

bool signals_want_to_quit(void)
{
	sigset_t pending;

	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGQUIT);
}

/*
 * The channels' word counts only where /proc is closed to the drain: a stray write to one must not
 * get a stranger killed, and tasks made after the recording stopped have none.
 */
bool signals_can_reach(pid_t pid, pid_t tid, ino_t socket)
{
	char path[32], wanted[32], link[32];
	int size = sprintf(wanted, "socket:[%lu]", socket);
	bool found = false, refused = false;
	DIR *fds;

	if (!socket)
		return rings_serve_process(pid);
	sprintf(path, "/proc/%d/fd", tid);
	fds = opendir(path);
	if (!fds)
		return errno == EACCES && rings_know_process(pid);
	for (struct dirent *entry; !found && !refused && (entry = readdir(fds));) {
		ssize_t got = readlinkat(dirfd(fds), entry->d_name, link, sizeof(link));

		found = got == size && !memcmp(link, wanted, size);
		refused = got < 0 && errno == EACCES;
	}
	closedir(fds);
	return found || (refused && rings_know_process(pid));
}

static bool is_for_the_program(const struct signalfd_siginfo *info, pid_t first, ino_t socket)
{
	pid_t sender = info->ssi_pid;

	switch (info->ssi_signo) {
	case SIGCHLD:
	case SIGCONT:
		return false;
	case SIGHUP:
	case SIGINT:
	case SIGQUIT:
		break;
	default:
		/* The kernel sends the rest for what the drain itself does. */
		if (info->ssi_code > 0 || sender == getpid())
			return false;
	}
	/* The sender may be gone already, killed by this very signal. */
	return !sender || !(sender == first || rings_know_process(sender) ||
			    signals_can_reach(sender, sender, socket));
}

/* A terminal signals its whole foreground group, except that a hangup goes to the leader alone. */
static bool has_reached(const struct signalfd_siginfo *info, pid_t pid)
{
	if (info->ssi_signo == SIGHUP && getsid(0) == getpid())
		return false;
	return info->ssi_code == SI_KERNEL && getpgid(pid) == getpgrp();
}

static void forward(const struct signalfd_siginfo *info, pid_t pid)
{
	if (!has_reached(info, pid))
		kill(pid, info->ssi_signo);
}

static void forward_to_all(const struct signalfd_siginfo *info, ino_t socket)
{
	DIR *processes = opendir("/proc");

	if (!processes)
		return;
	for (struct dirent *entry; (entry = readdir(processes));) {
		pid_t pid = atoi(entry->d_name);

		if (pid > 0 && signals_can_reach(pid, pid, socket))
			forward(info, pid);
	}
	closedir(processes);
}

void signals_forward(int fd, pid_t first, ino_t socket)
{
	struct signalfd_siginfo info;

	while (read(fd, &info, sizeof(info)) == sizeof(info)) {
		if (!is_for_the_program(&info, first, socket))
			continue;
		if (first)
			forward(&info, first);
		else
			forward_to_all(&info, socket);
	}
}
