// SPDX-License-Identifier: MIT
/* Records a program that runs already. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/user/drain/attach/guardian.h"
#include "kernel/user/drain/attach/link.h"
#include "kernel/user/drain/attach/refusals.h"
#include "kernel/user/drain/commands.h"
#include "kernel/user/drain/engine.h"
#include "kernel/user/drain/output.h"
#include "kernel/user/drain/proc.h"
#include "kernel/user/drain/recording.h"
#include "kernel/user/drain/rings.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/signals.h"
#include "kernel/user/drain/util.h"
#include "kernel/user/drain/window/openings.h"
#include "kernel/user/drain/window/windows.h"

enum {
	SESSION,
	LINK,
	SIGNALS
};

struct visit {
	struct launch launch;
	struct pollfd watched[3];
	struct outcome outcome;
	pid_t guardian;
	bool has_arrived, is_asked_to_end;
};

/* Returns 0 or a negative errno. */
static int start_guardian(struct visit *visit, int memory, int engine)
{
	int session_ends[2], link_ends[2];
	struct stat status;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, session_ends) ||
	    fstat(session_ends[1], &status) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link_ends) ||
	    (visit->guardian = fork()) < 0)
		return -errno;
	if (!visit->guardian) {
		close(session_ends[0]);
		close(link_ends[0]);
		output_let_go();
		guardian_run(visit->launch.pid, link_ends[1],
			     &(struct luggage){ { session_ends[1], memory, engine } });
	}
	close(session_ends[1]);
	close(link_ends[1]);
	visit->launch.socket = visit->watched[SESSION].fd = session_ends[0];
	visit->launch.engine_socket = status.st_ino;
	visit->watched[LINK].fd = link_ends[0];
	return 0;
}

static bool start(struct visit *visit, const struct options *options)
{
	int engine = engine_open(options->engine), memory, error;
	struct od_facts facts;

	if (engine < 0)
		return false;
	recording_describe(&facts, options, options->pid);
	memory = shared_create(&facts);
	if (memory < 0) {
		say("cannot share memory with the program: %s", strerror(-memory));
		return false;
	}
	if (!recording_begin(options))
		return false;
	openings_note_standard(options->pid);
	error = start_guardian(visit, memory, engine) ?: rings_start(true);
	if (error) {
		say("cannot start a process: %s", strerror(-error));
		output_remove();
	}
	return !error;
}

static void take_signals(struct visit *visit)
{
	struct signalfd_siginfo info;

	while (read(visit->watched[SIGNALS].fd, &info, sizeof(info)) == sizeof(info))
		visit->is_asked_to_end |= info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM ||
					  info.ssi_signo == SIGHUP || info.ssi_signo == SIGQUIT;
}

static void serve_a_while(struct visit *visit, int timeout)
{
	struct pollfd *watched = visit->watched;
	enum link_news news;

	if (poll(watched, ARRAY_SIZE(visit->watched), timeout) <= 0)
		return;
	if (watched[SESSION].revents && !requests_serve(watched[SESSION].fd, &visit->outcome))
		watched[SESSION].fd = -1;
	if (watched[SIGNALS].revents)
		take_signals(visit);
	news = watched[LINK].revents ? link_serve(watched[LINK].fd) : LINK_NOTHING;
	visit->has_arrived |= news == LINK_ARRIVED;
	if (news == LINK_CLOSED)
		watched[LINK].fd = -1;
}

static bool is_over(const struct visit *visit, const struct options *options)
{
	__s64 beginning = windows_first_beginning();

	return visit->watched[SESSION].fd < 0 || visit->watched[LINK].fd < 0 || !output_active() ||
	       windows_have_failed() ||
	       (beginning &&
		(visit->is_asked_to_end ||
		 (options->duration && now(CLOCK_MONOTONIC) - beginning >= options->duration)));
}

/* A process that has said nothing of its end was killed. */
static int first_status(const struct visit *visit)
{
	return visit->outcome.exited ? visit->outcome.status : -SIGKILL;
}

static void attend(struct visit *visit, const struct options *options)
{
	bool has_told = false;

	while (!visit->has_arrived && visit->watched[LINK].fd >= 0)
		serve_a_while(visit, -1);
	while (!is_over(visit, options)) {
		int status = first_status(visit);

		windows_tick(&visit->launch, &visit->outcome,
			     status < 0 ? -status : W_EXITCODE(status, 0));
		if (!has_told && windows_beginning() && !options->duration)
			say("recording process %d; Ctrl-C ends that, and leaves it running",
			    options->pid);
		has_told = windows_beginning();
		serve_a_while(visit, MAX(windows_timeout(), 0));
	}
}

int record_running(const struct options *options)
{
	struct visit visit = { .launch.pid = options->pid };
	const char *refusal = refuse_process(options->pid);
	bool has_ended, is_whole;

	if (refusal) {
		say("cannot record process %d: %s", options->pid, refusal);
		return EXIT_TROUBLE;
	}
	for_each(watched, visit.watched, ARRAY_SIZE(visit.watched)) watched->events = POLLIN;
	visit.watched[SIGNALS].fd = signals_take_over();
	if (!start(&visit, options))
		return EXIT_TROUBLE;
	attend(&visit, options);

	is_whole = visit.watched[SESSION].fd < 0;
	has_ended = visit.outcome.exited || (is_whole && proc_has_ended(options->pid));
	rings_flush();
	if (!is_whole)
		output_stop_quietly();
	rings_finish();
	windows_finish();
	shutdown(visit.watched[LINK].fd, SHUT_WR);
	while (visit.watched[LINK].fd >= 0)
		serve_a_while(&visit, -1);
	waitpid(visit.guardian, NULL, 0);

	if (visit.has_arrived && is_whole && !windows_beginning())
		say("process %d ended before it could be recorded", options->pid);
	if (!windows_beginning() ||
	    (options->only_failure && !(has_ended && first_status(&visit)))) {
		output_remove();
		return windows_beginning() ? 0 : EXIT_TROUBLE;
	}
	recording_end(options,
		      (has_ended ? OD_SEAL_EXITED : 0) | (is_whole ? 0 : OD_SEAL_TRUNCATED),
		      first_status(&visit));
	return 0;
}
