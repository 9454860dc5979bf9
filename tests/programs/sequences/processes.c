// SPDX-License-Identifier: MIT
/* Timers, signals, children and what is kept of a task. A timer is due at once, or in hours. */
#include "sequences.h"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#define HOUR 3600
#define TIMERS 3
#define CHILDREN 3

static long hours(long seconds)
{
	return (seconds + HOUR / 2) / HOUR;
}

static struct itimerspec some_setting(void)
{
	return (struct itimerspec){ { ONE_OF(0, HOUR) },
				    { ONE_OF(0, 1, 2, 3) * HOUR, below(12) ? 0 : -1 } };
}

static void show_setting(const struct itimerspec *setting)
{
	show(hours(setting->it_value.tv_sec), "hours left, every %ld,",
	     hours(setting->it_interval.tv_sec));
}

OPERATION(timers, timerfd_create, 2)
{
	int clock = ONE_OF(CLOCK_MONOTONIC, CLOCK_REALTIME, CLOCK_BOOTTIME, CLOCK_MONOTONIC_RAW);
	struct slot *slot = keep(timerfd_create(clock, TFD_NONBLOCK), TIMERFD);

	show(slot ? slot->number : -1, "timerfd_create(%d)", clock);
}

OPERATION(timers, timerfd_settime, 4)
{
	struct itimerspec setting = some_setting(), old;
	struct slot *slot = pick(below(8) ? TIMERFD : ANY);

	if (slot && !show(timerfd_settime(slot->fd, 0, &setting, &old), "timerfd_settime(%d)",
			  slot->number))
		show_setting(&old);
}

OPERATION(timers, timerfd_expire, 3)
{
	struct slot *slot = pick(TIMERFD);

	if (!slot)
		return;
	CHECK(timerfd_settime(slot->fd, 0, &(struct itimerspec){ .it_value.tv_nsec = 1000 }, NULL));
	show(poll(&(struct pollfd){ slot->fd, POLLIN }, 1, -1), "expiry of %d", slot->number);
}

OPERATION(timers, timerfd_read, 4)
{
	struct slot *slot = pick(TIMERFD);
	struct itimerspec left;
	long count = 0;

	if (!slot)
		return;
	show(read(slot->fd, &count, ONE_OF(8, 8, 8, 4)) < 0 ? -1 : count, "read(%d)", slot->number);
	CHECK(timerfd_gettime(slot->fd, &left));
	show_setting(&left);
}

OPERATION(timers, itimer, 3)
{
	struct itimerval setting = { { ONE_OF(0, HOUR) }, { below(3) * HOUR } }, old;
	int which = ONE_OF(ITIMER_REAL, ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF, 3);

	if (!below(4))
		show(hours(alarm(setting.it_value.tv_sec)), "alarm");
	else if (!show(below(2) ? setitimer(which, &setting, &old) : getitimer(which, &old),
		       "itimer(%d)", which))
		show(hours(old.it_value.tv_sec), "hours left, every %ld,",
		     hours(old.it_interval.tv_sec));
}

OPERATION(timers, posix_timer, 8)
{
	static int ids[TIMERS] = { -1, -1, -1 };
	int place = below(TIMERS), *id = &ids[place];
	struct sigevent event = { .sigev_signo = SIGRTMAX - place, .sigev_value.sival_int = place };
	struct itimerspec setting = some_setting(), old;
	sigset_t set = only(event.sigev_signo);
	siginfo_t info;

	mask(SIG_BLOCK, event.sigev_signo);
	switch (*id < 0 && below(8) ? 0 : 1 + below(4)) {
	case 0:
		show(syscall(SYS_timer_create, ONE_OF(CLOCK_MONOTONIC, CLOCK_REALTIME, 77), &event,
			     id),
		     "timer_create(%d)", place);
		break;
	case 1:
		if (!show(syscall(SYS_timer_settime, *id, 0, &setting, &old), "timer_settime(%d)",
			  place))
			show_setting(&old);
		break;
	case 2:
		if (!show(syscall(SYS_timer_gettime, *id, &old), "timer_gettime(%d)", place))
			show_setting(&old);
		break;
	case 3:
		setting = (struct itimerspec){ .it_value.tv_nsec = 1000 };
		if (show(syscall(SYS_timer_settime, *id, 0, &setting, NULL), "timer_settime(%d)",
			 place))
			break;
		show(sigwaitinfo(&set, &info), "expiry");
		show(info.si_value.sival_int, "code %d, overrun %d,", info.si_code,
		     info.si_overrun);
		break;
	case 4:
		show(syscall(SYS_timer_delete, *id), "timer_delete(%d)", place);
		*id = -1;
	}
}

static int some_signal(void)
{
	return ONE_OF(SIGUSR1, SIGUSR2, SIGHUP, SIGRTMIN, SIGRTMIN + 1);
}

static sigset_t some_signals(void)
{
	sigset_t set = only(some_signal());

	sigaddset(&set, some_signal());
	return set;
}

static int handled[64], handled_count;

static void note(int number, siginfo_t *info, void *context)
{
	if (handled_count < 64)
		handled[handled_count++] =
			number * 100 + (info->si_code == SI_QUEUE ? info->si_int : 0);
}

/* They begin blocked, and with a handler. */
static void prepare_signals(void)
{
	static bool done;

	for (const int *each = (int[]){ SIGUSR1, SIGUSR2, SIGHUP, SIGRTMIN, SIGRTMIN + 1, 0 };
	     !done && *each; each++) {
		struct sigaction action = { .sa_sigaction = note, .sa_flags = SA_SIGINFO };

		sigfillset(&action.sa_mask);
		CHECK(sigaction(*each, &action, NULL));
		mask(SIG_BLOCK, *each);
	}
	done = true;
}

static void show_handled(void)
{
	for (int i = 0; i < handled_count; i++)
		show(handled[i], "handled");
	handled_count = 0;
}

OPERATION(signals, send_signal, 8)
{
	int signal = some_signal(), way = below(3);

	prepare_signals();
	show(!way	? kill(getpid(), signal)
	     : way == 1 ? syscall(SYS_tgkill, getpid(), gettid(), signal)
			: sigqueue(getpid(), signal, (union sigval){ below(100) }),
	     "send(%d) by %d", signal, way);
}

OPERATION(signals, unblock, 2)
{
	sigset_t set = some_signals();

	prepare_signals();
	CHECK(sigprocmask(SIG_UNBLOCK, &set, NULL));
	CHECK(sigprocmask(SIG_BLOCK, &set, NULL));
	show_handled();
}

OPERATION(signals, ignore, 1)
{
	struct sigaction old;
	int signal = some_signal();

	prepare_signals();
	show(sigaction(signal, &(struct sigaction){ .sa_handler = SIG_IGN }, &old), "ignore(%d)",
	     signal);
	CHECK(sigaction(signal, &old, NULL));
}

OPERATION(signals, sigpending, 2)
{
	sigset_t set;

	prepare_signals();
	CHECK(sigpending(&set));
	show(*(long *)&set & ~(1L << (SIGCHLD - 1)), "sigpending");
}

OPERATION(signals, sigtimedwait, 3)
{
	sigset_t set = some_signals();
	siginfo_t info;

	prepare_signals();
	if (show(sigtimedwait(&set, &info, &(struct timespec){ 0 }), "sigtimedwait") > 0)
		show(info.si_code == SI_QUEUE ? info.si_int : 0, "code %d,", info.si_code);
}

OPERATION(signals, signalfd, 2)
{
	struct slot *slot = below(3) ? NULL : pick(SIGNALFD);
	sigset_t set = some_signals();

	prepare_signals();
	if (slot)
		show(signalfd(slot->fd, &set, 0) == slot->fd, "signalfd(%d)", slot->number);
	else
		show(keep(signalfd(-1, &set, SFD_NONBLOCK), SIGNALFD)->number, "signalfd");
}

OPERATION(signals, signalfd_read, 4)
{
	struct signalfd_siginfo records[3];
	struct slot *slot = pick(SIGNALFD);
	size_t size = ONE_OF(100, 128, 128, 300, sizeof(records));
	long got =
		slot ? show(read(slot->fd, records, size), "read(%d, %zu)", slot->number, size) : 0;

	for (long i = 0; i < got / (long)sizeof(*records); i++)
		show(records[i].ssi_signo, "code %d, value %d,", records[i].ssi_code,
		     records[i].ssi_int);
}

/* A child only waits for signals. Each operation sees what it has sent take effect. */
static pid_t children[CHILDREN];
static bool ended[CHILDREN];

OPERATION(children, fork, 3)
{
	int place = below(CHILDREN), ends[2];

	if (children[place])
		return;
	CHECK(pipe(ends));
	children[place] =
		IN_CHILD(prctl(PR_SET_PDEATHSIG, SIGKILL), close_range(3, ~0u, 0), pause());
	close(ends[1]);
	get(ends[0]);
	close(ends[0]);
	ended[place] = false;
	show(place, "fork");
}

OPERATION(children, pidfd_open, 2)
{
	int place = below(CHILDREN);

	if (children[place])
		show(keep(syscall(SYS_pidfd_open, children[place], O_NONBLOCK), PIDFD)->number,
		     "pidfd_open(child %d)", place);
}

OPERATION(children, kill_child, 3)
{
	int place = below(CHILDREN), signal = ONE_OF(SIGTERM, SIGKILL, SIGSTOP, 0);
	siginfo_t info;

	if (!children[place])
		return;
	show(kill(children[place], signal), "kill(child %d, %d)", place, signal);
	if (!signal || ended[place])
		return;
	RETRY(waitid(P_PID, children[place], &info, WEXITED | WSTOPPED | WNOWAIT));
	show(info.si_status, "code %d,", info.si_code);
	ended[place] = signal != SIGSTOP;
	if (signal == SIGSTOP)
		CHECK(kill(children[place], SIGCONT));
}

OPERATION(children, waitid, 4)
{
	int options =
		WNOHANG | ONE_OF(WEXITED, WEXITED, WEXITED | WNOWAIT, WCONTINUED, WSTOPPED, 0);
	struct slot *slot = below(3) ? NULL : pick(PIDFD);
	int place = below(CHILDREN), type = slot			  ? P_PIDFD
					    : children[place] && below(2) ? P_PID
									  : P_ALL;
	siginfo_t info = { 0 };

	if (show(waitid(type, slot ? slot->fd : children[place], &info, options), "waitid(%d, %#x)",
		 type, options))
		return;
	for (place = 0; info.si_pid && children[place] != info.si_pid;)
		place++;
	show(info.si_status, "child %d, code %d,", place, info.si_code);
	if (info.si_pid && options == (WNOHANG | WEXITED))
		children[place] = 0;
}

OPERATION(children, setpgid, 2)
{
	pid_t child = children[below(CHILDREN)], other = children[below(CHILDREN)];

	if (!child)
		return;
	show(setpgid(child, ONE_OF(0, other, getpgrp(), -1)), "setpgid");
	show(getpgid(child) == child, "leads");
}

OPERATION(traits, priority, 3)
{
	if (below(2))
		show(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + below(3)),
		     "setpriority");
	show(20 - getpriority(PRIO_PROCESS, 0), "priority");
}

OPERATION(traits, policy, 2)
{
	struct sched_param parameters = { !below(5) };

	if (below(2))
		show(sched_setscheduler(0, ONE_OF(SCHED_OTHER, SCHED_BATCH, 44), &parameters),
		     "sched_setscheduler");
	show(sched_getscheduler(0), "sched_getscheduler");
}

OPERATION(traits, prctl, 5)
{
	int pair = below(3);
	const int sets[] = { PR_SET_DUMPABLE, PR_SET_TIMERSLACK, PR_SET_THP_DISABLE };
	const int gets[] = { PR_GET_DUMPABLE, PR_GET_TIMERSLACK, PR_GET_THP_DISABLE };

	if (below(2))
		show(prctl(sets[pair], below(3), 0, 0, 0), "prctl(%d)", sets[pair]);
	else
		show(prctl(gets[pair], 0, 0, 0, 0), "prctl(%d)", gets[pair]);
}

OPERATION(traits, name, 2)
{
	char name[16];

	if (below(2))
		CHECK(prctl(PR_SET_NAME, &"a name of some twenty letters"[below(20)]));
	show(prctl(PR_GET_NAME, name), "name %s", name);
}

OPERATION(traits, limit, 3)
{
	int resource = ONE_OF(RLIMIT_MSGQUEUE, RLIMIT_LOCKS, RLIMIT_RTTIME);
	struct rlimit limit;

	CHECK(getrlimit(resource, &limit));
	show(limit.rlim_cur % 1000, "limit %d", resource);
	limit.rlim_cur = 100 + below(900);
	if (below(2))
		show(setrlimit(resource, &limit), "setrlimit(%d)", resource);
}
