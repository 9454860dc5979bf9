// SPDX-License-Identifier: MIT
/* Records a command again and again, until a run fails. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/user/drain/commands.h"
#include "kernel/user/drain/util.h"

/* Passes signals on until @drain ends. Returns its exit status. */
static int attend(pid_t drain, const sigset_t *heeded, int *interruption)
{
	siginfo_t info;
	int status;

	while (waitpid(drain, &status, WNOHANG) != drain) {
		if (sigwaitinfo(heeded, &info) < 0 || info.si_signo == SIGCHLD)
			continue;
		*interruption = info.si_signo;
		/* A terminal signals its whole foreground group, but a hangup goes to the leader.
		 */
		if (info.si_code != SI_KERNEL || (info.si_signo == SIGHUP && getsid(0) == getpid()))
			kill(drain, info.si_signo);
	}
	return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

int record_until_failure(const struct options *options)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	off_t input = lseek(STDIN_FILENO, 0, SEEK_CUR);
	sigset_t heeded, mask;
	struct sigaction action;

	sigemptyset(&heeded);
	sigaddset(&heeded, SIGCHLD);
	for_each(ending, endings, ARRAY_SIZE(endings)) if (!sigaction(*ending, NULL, &action) &&
							   action.sa_handler != SIG_IGN)
		sigaddset(&heeded, *ending);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &heeded, &mask);

	for (__u64 run = 1; run <= options->runs; run++) {
		int status, interruption = 0;
		pid_t drain;

		lseek(STDIN_FILENO, input, SEEK_SET);
		drain = fork();
		if (!drain) {
			sigprocmask(SIG_SETMASK, &mask, NULL);
			_exit(record_once(options));
		}
		if (drain < 0) {
			say("cannot start a process: %s", strerror(errno));
			return EXIT_TROUBLE;
		}
		status = attend(drain, &heeded, &interruption);
		if (interruption)
			say("interrupted in run %llu of %llu", run, options->runs);
		else if (status)
			say("run %llu of %llu ended with status %d", run, options->runs, status);
		if (interruption || status)
			return status ?: EXIT_SIGNALLED + interruption;
	}
	say("no failure in %llu run%s, so no recording is kept", options->runs,
	    options->runs == 1 ? "" : "s");
	return 0;
}
