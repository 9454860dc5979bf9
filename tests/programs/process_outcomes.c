// SPDX-License-Identifier: MIT
/*
 * Like outcomes.c, for timers, signals, processes and what is kept of them: a replay against
 * -DCHANGED=1 must print what that build prints when it runs for real.
 */
#include "cases.h"

#include <dirent.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <sys/uio.h>

#define MS 1000000L
#define HOUR 3600

/* A case that the recorded program has none of. */
#define ONLY_IF_CHANGED                                                                            \
	if (!CHANGED)                                                                              \
	return

static volatile int caught;
static siginfo_t latest;

static void note(int number, siginfo_t *info, void *context)
{
	caught++;
	latest = *info;
}

static long tell(const char *what, long result)
{
	if (result == -1)
		say("%s: %s", what, strerrorname_np(errno));
	else
		say("%s: %ld", what, result);
	return result;
}

#define TELL(call) tell(#call, call)

static void nap(long nanoseconds)
{
	struct timespec time = { nanoseconds / (1000 * MS), nanoseconds % (1000 * MS) };

	RETRY(nanosleep(&time, &time));
}

static struct itimerspec *every(long first, long interval)
{
	static struct itimerspec setting;

	setting = (struct itimerspec){ { interval / (1000 * MS), interval % (1000 * MS) },
				       { first / (1000 * MS), first % (1000 * MS) } };
	return &setting;
}

static timer_t make_timer(clockid_t clock, int signal, int value)
{
	struct sigevent event = { .sigev_notify = signal ? SIGEV_SIGNAL : SIGEV_NONE,
				  .sigev_signo = signal,
				  .sigev_value.sival_int = value };
	timer_t timer;

	CHECK(timer_create(clock, &event, &timer));
	return timer;
}

static siginfo_t await(int signal)
{
	sigset_t set = only(signal);
	siginfo_t info;

	RETRY(sigwaitinfo(&set, &info));
	return info;
}

static int ready(int fd, int timeout)
{
	struct pollfd entry = { fd, POLLIN };

	RETRY(poll(&entry, 1, timeout));
	return entry.revents & POLLIN;
}

static long expiries(int fd)
{
	long count;

	return read(fd, &count, sizeof(count)) < 0 ? -1 : count;
}

static long cpu_time(clockid_t clock)
{
	struct timespec time;

	CHECK(clock_gettime(clock, &time));
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static long microseconds(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000000 +
	       usage->ru_utime.tv_usec + usage->ru_stime.tv_usec;
}

CASE(posix_timer_counts_overruns)
{
	struct itimerspec left;
	timer_t timer;
	siginfo_t info;

	ONLY_IF_CHANGED;
	mask(SIG_BLOCK, SIGRTMIN);
	timer = make_timer(CLOCK_MONOTONIC, SIGRTMIN, 42);
	CHECK(timer_settime(timer, 0, every(MS, MS), NULL));
	nap(20 * MS);
	info = await(SIGRTMIN);
	say("%d %d %d", info.si_code == SI_TIMER, info.si_value.sival_int, info.si_overrun >= 15);
	TELL(timer_getoverrun(timer) == info.si_overrun);
	CHECK(timer_settime(timer, 0, every(HOUR * 1000 * MS, 0), &left));
	say("interval %ld", left.it_interval.tv_nsec);
	CHECK(timer_gettime(timer, &left));
	say("minutes left %ld", left.it_value.tv_sec / 60);
	TELL(timer_delete(timer));
	TELL(timer_gettime(timer, &left));
}

CASE(added_timer_beside_a_recorded_one)
{
	timer_t added = CHANGED ? make_timer(CLOCK_REALTIME, SIGUSR2, 2) : 0;
	timer_t recorded = make_timer(CLOCK_MONOTONIC, SIGUSR1, 1);

	mask(SIG_BLOCK, SIGUSR1);
	mask(SIG_BLOCK, SIGUSR2);
	CHECK(timer_settime(recorded, 0, every(5 * MS, 0), NULL));
	say("%d", await(SIGUSR1).si_value.sival_int);
	ONLY_IF_CHANGED;
	CHECK(timer_settime(added, 0, every(5 * MS, 0), NULL));
	say("%d", await(SIGUSR2).si_value.sival_int);
}

CASE(time_left_of_recorded_timers)
{
	int fd = CHECK(timerfd_create(CLOCK_MONOTONIC, 0));
	struct itimerspec left;
	struct itimerval real;

	alarm(HOUR);
	CHECK(timerfd_settime(fd, 0, every(HOUR * 1000 * MS, 7 * MS), NULL));
	ONLY_IF_CHANGED;
	CHECK(getitimer(ITIMER_REAL, &real));
	CHECK(timerfd_gettime(fd, &left));
	say("%ld %ld %ld", real.it_value.tv_sec / 60, left.it_value.tv_sec / 60,
	    left.it_interval.tv_nsec);
	TELL((alarm(0) + 30) / 60);
}

CASE(timer_that_is_no_longer_cancelled)
{
	struct itimerval soon = { .it_value.tv_usec = 300000 };

	handle(SIGALRM, note, 0);
	CHECK(setitimer(ITIMER_REAL, &soon, NULL));
	if (!CHANGED)
		CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
	nap(400 * MS);
	say("caught %d", caught);
}

CASE(recorded_timer_cuts_an_added_sleep_short)
{
	struct timespec time = { HOUR };

	handle(SIGALRM, note, 0);
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 300000 }, NULL));
	if (CHANGED)
		TELL(nanosleep(&time, &time));
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
	say("caught %d, %ld minutes left", caught, time.tv_sec / 60);
}

CASE(added_timer_cuts_a_recorded_sleep_short)
{
	struct timespec time = { 1 };

	handle(SIGALRM, note, 0);
	if (CHANGED)
		CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 50000 }, { 0, 50000 } },
				NULL));
	TELL(nanosleep(&time, &time));
	say("%ld", time.tv_sec);
}

CASE(timerfd_is_set_otherwise_and_then_as_recorded)
{
	int fd = CHECK(timerfd_create(CLOCK_MONOTONIC, 0));

	CHECK(timerfd_settime(fd, 0, every(CHANGED ? HOUR * 1000 * MS : MS, 0), NULL));
	if (TELL(ready(fd, 200)))
		TELL(expiries(fd));
	CHECK(timerfd_settime(fd, 0, every(2 * MS, 0), NULL));
	TELL(expiries(fd));
}

CASE(timerfd_edges_and_counts)
{
	int fd, set;
	struct epoll_event event = { EPOLLIN | EPOLLET };

	ONLY_IF_CHANGED;
	fd = CHECK(timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK));
	set = CHECK(epoll_create1(0));
	CHECK(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event));
	TELL(expiries(fd));
	CHECK(timerfd_settime(fd, 0, every(MS, MS), NULL));
	TELL(epoll_wait(set, &event, 1, -1));
	TELL(epoll_wait(set, &event, 1, 20));
	TELL(expiries(fd) >= 15);
	CHECK(timerfd_settime(fd, TFD_TIMER_ABSTIME, every(1, 0), NULL));
	TELL(ready(fd, -1));
	TELL(expiries(fd));
	TELL(timerfd_settime(set, 0, every(1, 0), NULL));
	TELL(timerfd_create(CLOCK_PROCESS_CPUTIME_ID, 0));
}

CASE(timers_of_processor_time)
{
	timer_t timer;

	ONLY_IF_CHANGED;
	handle(SIGPROF, note, 0);
	CHECK(setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = 5000 }, NULL));
	while (!caught)
		cpu_time(CLOCK_PROCESS_CPUTIME_ID);
	say("%d", latest.si_signo);
	handle(SIGUSR1, note, 0);
	timer = make_timer(CLOCK_THREAD_CPUTIME_ID, SIGUSR1, 9);
	CHECK(timer_settime(timer, 0, every(5 * MS, 0), NULL));
	while (caught < 2)
		getppid();
	say("%d %d", latest.si_signo, latest.si_value.sival_int);
}

CASE(limit_on_processor_time)
{
	ONLY_IF_CHANGED;
	TELL(reap(IN_CHILD({
		CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
		CHECK(setrlimit(RLIMIT_CPU, &(struct rlimit){ 0, 5 }));
		for (;;)
			getppid();
	})));
}

CASE(timers_across_fork_and_exec)
{
	struct itimerspec left;
	struct itimerval real;
	timer_t timer;

	ONLY_IF_CHANGED;
	if (arguments[2]) {
		CHECK(getitimer(ITIMER_REAL, &real));
		say("after exec %ld", real.it_value.tv_sec / 60);
		TELL(syscall(SYS_timer_gettime, 0, &left));
		return;
	}
	alarm(HOUR);
	timer = make_timer(CLOCK_MONOTONIC, 0, 0);
	reap(IN_CHILD(TELL(alarm(0)), TELL(timer_gettime(timer, &left))));
	CHECK(execl(arguments[0], arguments[0], arguments[1], "again", NULL));
}

CASE(processor_time_only_grows)
{
	long last = 0, steps = 0;
	struct rusage before, after, child;
	struct tms ticks;
	clock_t start;

	if (CHANGED) {
		CHECK(getrusage(RUSAGE_SELF, &before));
		say("%d %d", microseconds(&before) > 0, before.ru_maxrss > 0);
	}
	CHECK(getrusage(RUSAGE_SELF, &after));
	ONLY_IF_CHANGED;
	TELL(microseconds(&after) >= microseconds(&before));
	for (long time; (time = cpu_time(CLOCK_PROCESS_CPUTIME_ID)) < 60 * MS; last = time)
		steps += time < last;
	TELL(steps);
	start = times(&ticks);
	TELL(ticks.tms_utime + ticks.tms_stime >= 3);
	nap(200 * MS);
	TELL(times(&ticks) - start >= 15);
	TELL(cpu_time(CLOCK_THREAD_CPUTIME_ID) < last + 100 * MS);
	CHECK(wait4(IN_CHILD(while (cpu_time(CLOCK_PROCESS_CPUTIME_ID) < 9 * MS)), NULL, 0,
		    &child));
	CHECK(getrusage(RUSAGE_CHILDREN, &after));
	say("%d %d %d", microseconds(&child) > 5000, child.ru_maxrss > 0,
	    microseconds(&after) > 5000);
	TELL(clock_gettime(99, &(struct timespec){ 0 }));
}

CASE(pending_signals_come_in_order)
{
	sigset_t all, pending;
	siginfo_t info;

	ONLY_IF_CHANGED;
	sigfillset(&all);
	CHECK(sigprocmask(SIG_BLOCK, &all, NULL));
	for (int i = 0; i < 2; i++) {
		CHECK(sigqueue(getpid(), SIGRTMIN + 1 - i, (union sigval){ i }));
		CHECK(sigqueue(getpid(), SIGRTMIN + 1, (union sigval){ 10 + i }));
		CHECK(kill(getpid(), SIGUSR2));
		CHECK(kill(getpid(), SIGHUP));
	}
	CHECK(raise(SIGTERM));
	signal(SIGHUP, SIG_IGN);
	CHECK(sigpending(&pending));
	say("%d %d", sigismember(&pending, SIGUSR2), sigismember(&pending, SIGHUP));
	while (sigtimedwait(&all, &info, &(struct timespec){ 0 }) > 0)
		say("%d %d %d", info.si_signo, info.si_code, info.si_value.sival_int);
}

CASE(added_calls_find_a_recorded_signal)
{
	sigset_t set = only(SIGUSR1), pending;

	handle(SIGUSR1, note, 0);
	mask(SIG_BLOCK, SIGUSR1);
	CHECK(kill(getpid(), SIGUSR1));
	if (CHANGED) {
		CHECK(sigpending(&pending));
		TELL(sigismember(&pending, SIGUSR1));
		TELL(sigtimedwait(&set, NULL, &(struct timespec){ 0 }));
	}
	mask(SIG_UNBLOCK, SIGUSR1);
	say("caught %d", caught);
}

CASE(added_signalfd_for_a_recorded_child)
{
	struct signalfd_siginfo record;
	sigset_t set = only(SIGCHLD);
	int fd = -1;
	pid_t child;

	if (CHANGED) {
		mask(SIG_BLOCK, SIGCHLD);
		fd = CHECK(signalfd(-1, &set, 0));
	}
	child = IN_CHILD(nap(5 * MS), _exit(3));
	if (CHANGED) {
		TELL(read(fd, &record, sizeof(record)));
		say("%d %d %d", record.ssi_code, record.ssi_status, record.ssi_pid == child);
	}
	TELL(reap(child));
}

CASE(signalfd_gives_several_at_once)
{
	struct signalfd_siginfo records[4];
	sigset_t set = only(SIGRTMIN);
	int fd;

	ONLY_IF_CHANGED;
	mask(SIG_BLOCK, SIGRTMIN);
	mask(SIG_BLOCK, SIGUSR1);
	fd = CHECK(signalfd(-1, &set, SFD_NONBLOCK));
	CHECK(raise(SIGUSR1));
	TELL(read(fd, records, sizeof(records)));
	for (int i = 0; i < 3; i++)
		CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){ i }));
	TELL(read(fd, records, 1));
	TELL(read(fd, records, sizeof(records)));
	say("%d %d", records[2].ssi_int, records[2].ssi_code);
	set = only(SIGUSR1);
	TELL(signalfd(fd, &set, 0) == fd);
	TELL(ready(fd, 0));
	TELL(signalfd(STDOUT_FILENO, &set, 0));
	TELL(write(fd, records, sizeof(records)));
}

CASE(stop_and_continue)
{
	int pipes[2], status;
	siginfo_t info;
	pid_t child;

	ONLY_IF_CHANGED;
	CHECK(pipe(pipes));
	child = IN_CHILD(raise(SIGSTOP), put(pipes[1], "on"), pause());
	CHECK(waitid(P_PID, child, &info, WSTOPPED | WNOWAIT));
	say("%d %d", info.si_code, info.si_status);
	CHECK(waitpid(child, &status, WUNTRACED));
	TELL(status);
	TELL(ready(pipes[0], 20));
	TELL(waitpid(child, &status, WUNTRACED | WNOHANG));
	CHECK(kill(child, SIGCONT));
	CHECK(waitpid(child, &status, WCONTINUED));
	say("%d %s", WIFCONTINUED(status), get(pipes[0]));
	TELL(waitid(P_ALL, 0, &info, WNOHANG));
	CHECK(kill(child, SIGTERM));
	CHECK(waitid(P_PGID, 0, &info, WEXITED | WNOWAIT));
	TELL(waitid(P_PID, child, &info, WSTOPPED));
	TELL(waitpid(child, NULL, __WCLONE));
	TELL(reap(child));
	TELL(kill(child, 0));
}

CASE(pidfds)
{
	int pipes[2], fd, taken;
	siginfo_t info;
	pid_t child;

	ONLY_IF_CHANGED;
	CHECK(pipe(pipes));
	child = IN_CHILD(pause());
	close(pipes[1]);
	fd = CHECK(syscall(SYS_pidfd_open, child, O_NONBLOCK));
	TELL(ready(fd, 0));
	TELL(waitid(P_PIDFD, fd, &info, WEXITED));
	taken = CHECK(syscall(SYS_pidfd_getfd, fd, pipes[1], 0));
	put(taken, "through the child's");
	say("%s", get(pipes[0]));
	TELL(syscall(SYS_pidfd_getfd, fd, 99, 0));
	TELL(syscall(SYS_pidfd_send_signal, pipes[0], SIGTERM, NULL, 0));
	TELL(syscall(SYS_pidfd_send_signal, fd, SIGTERM, NULL, 0));
	TELL(ready(fd, -1));
	TELL(waitid(P_PIDFD, fd, &info, WEXITED));
	say("%d %d", info.si_code, info.si_status);
	TELL(syscall(SYS_pidfd_send_signal, fd, 0, NULL, 0));
	TELL(syscall(SYS_pidfd_open, child, 0));
}

CASE(clone_gives_a_pidfd)
{
	siginfo_t info;
	int fd = -1;

	ONLY_IF_CHANGED;
	if (!CHECK(syscall(SYS_clone, CLONE_PIDFD | SIGCHLD, 0, &fd, 0, 0)))
		nap(5 * MS), _exit(6);
	TELL(fcntl(fd, F_GETFD));
	TELL(ready(fd, -1));
	CHECK(waitid(P_PIDFD, fd, &info, WEXITED));
	TELL(info.si_status);
	TELL(close(fd));
}

static void tell_name(void)
{
	char name[16];

	CHECK(prctl(PR_GET_NAME, name));
	say("%.7s %s", name, get(CHECK(open("/proc/thread-self/comm", O_RDONLY))));
}

static void *stay(void *pipes)
{
	get(*(int *)pipes);
	tell_name();
	return NULL;
}

CASE(names)
{
	char name[16];
	pthread_t thread;
	int pipes[2];

	if (CHANGED) {
		tell_name();
		CHECK(prctl(PR_SET_NAME, "a name that is far too long"));
	}
	CHECK(prctl(PR_GET_NAME, name));
	say("%s", name);
	ONLY_IF_CHANGED;
	CHECK(pipe(pipes));
	thread = start(stay, pipes);
	TELL(pthread_setname_np(thread, "worker"));
	TELL(pthread_getname_np(thread, name, sizeof(name)));
	say("%s", name);
	put(pipes[1], "go");
	join(thread);
	reap(IN_CHILD(tell_name()));
}

static void tell_settings(void)
{
	struct sched_param parameters;
	int signal, reaper;

	CHECK(prctl(PR_GET_PDEATHSIG, &signal));
	CHECK(prctl(PR_GET_CHILD_SUBREAPER, &reaper));
	CHECK(sched_getparam(0, &parameters));
	say("%d %d %d %d %d %d %d %d %lx", signal, reaper, prctl(PR_GET_DUMPABLE),
	    prctl(PR_GET_TIMERSLACK), getpriority(PRIO_PROCESS, 0), sched_getscheduler(0),
	    parameters.sched_priority, personality(0xffffffff) & UNAME26,
	    syscall(SYS_ioprio_get, 1, 0));
}

CASE(settings_are_told_and_inherited)
{
	if (CHANGED) {
		CHECK(prctl(PR_SET_PDEATHSIG, SIGUSR1));
		CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1));
		CHECK(prctl(PR_SET_DUMPABLE, 0));
		CHECK(prctl(PR_SET_TIMERSLACK, 1234));
		CHECK(setpriority(PRIO_PROCESS, 0, 30));
		CHECK(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }));
		CHECK(personality(UNAME26));
		CHECK(syscall(SYS_ioprio_set, 1, 0, 2 << 13 | 6));
		TELL(prctl(PR_SET_PDEATHSIG, 99));
		TELL(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 5 }));
	}
	tell_settings();
	reap(IN_CHILD(tell_settings()));
}

CASE(setting_that_is_dropped)
{
	if (!CHANGED)
		CHECK(prctl(PR_SET_DUMPABLE, 0));
	TELL(prctl(PR_GET_DUMPABLE));
}

CASE(affinity)
{
	cpu_set_t set;
	int last = 0;

	CHECK(sched_getaffinity(0, sizeof(set), &set));
	for (int i = 0; i < CPU_SETSIZE; i++)
		last = CPU_ISSET(i, &set) ? i : last;
	ONLY_IF_CHANGED;
	CPU_ZERO(&set);
	TELL(sched_setaffinity(0, sizeof(set), &set));
	CPU_SET(last, &set);
	CHECK(sched_setaffinity(getpid(), sizeof(set), &set));
	reap(IN_CHILD(CHECK(sched_getaffinity(0, sizeof(set), &set)),
		      say("%d %d", CPU_COUNT(&set), sched_getcpu() == last)));
	TELL(sched_getaffinity(0x7fffffff, sizeof(set), &set));
}

CASE(groups_and_sessions)
{
	int pipes[2];
	pid_t child;

	ONLY_IF_CHANGED;
	CHECK(pipe(pipes));
	child = IN_CHILD(get(pipes[0]), TELL(setsid()));
	TELL(getpgid(child) == getpgrp());
	TELL(setpgid(child, 0x7fffffff));
	TELL(setpgid(child, 0));
	TELL(getpgid(child) == child);
	put(pipes[1], "go");
	TELL(waitpid(-child, NULL, 0) == child);
	TELL(getsid(child));
	TELL(kill(-child, 0));
	reap(IN_CHILD(TELL(setsid() == getpid()), TELL(setpgid(0, 0)),
		      TELL(setpgid(getppid(), 0))));
}

CASE(limits_are_told_and_inherited)
{
	struct rlimit limit;

	if (CHANGED)
		CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 0, 77 }));
	reap(IN_CHILD(CHECK(getrlimit(RLIMIT_SIGPENDING, &limit)),
		      say("%d", limit.rlim_max == 77)));
	ONLY_IF_CHANGED;
	mask(SIG_BLOCK, SIGRTMIN);
	TELL(sigqueue(getpid(), SIGRTMIN, (union sigval){ 0 }));
	TELL(prlimit(0x7fffffff, RLIMIT_NOFILE, NULL, &limit));
}

static void tell_events(int fd)
{
	char bytes[4096] __attribute__((aligned(8)));
	long size;

	while ((size = read(fd, bytes, sizeof(bytes))) > 0)
		for (struct inotify_event *event = (void *)bytes; (char *)event < bytes + size;
		     event = (void *)(event->name + event->len))
			say("%d %x %d %s", event->wd, event->mask, !!event->cookie,
			    event->len ? event->name : "");
}

CASE(added_inotify_sees_recorded_calls)
{
	int fd = CHANGED ? CHECK(inotify_init1(IN_NONBLOCK)) : -1, file;

	CHECK(mkdir("folder", 0700));
	if (CHANGED)
		TELL(inotify_add_watch(fd, "folder", IN_ALL_EVENTS));
	file = create("folder/draft");
	put(file, "text");
	close(file);
	CHECK(rename("folder/draft", "folder/final"));
	CHECK(unlink("folder/final"));
	CHECK(rmdir("folder"));
	if (CHANGED)
		tell_events(fd);
}

CASE(recorded_inotify_sees_added_calls)
{
	int fd = CHECK(inotify_init1(IN_NONBLOCK));

	CHECK(mkdir("one", 0700));
	CHECK(mkdir("two", 0700));
	if (CHANGED)
		TELL(inotify_add_watch(fd, "two", IN_CREATE));
	TELL(inotify_add_watch(fd, "one", IN_CREATE | IN_DELETE));
	CHECK(symlink("a", "one/recorded"));
	tell_events(fd);
	nap(100 * MS);
	CHECK(symlink("a", "two/recorded"));
	if (CHANGED)
		CHECK(mkdir("one/added", 0700));
	tell_events(fd);
}

CASE(seals)
{
	int fd = CHECK(memfd_create("sealed", MFD_ALLOW_SEALING));
	void *page;

	put(fd, "some text");
	CHECK(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK));
	if (CHANGED) {
		TELL(ftruncate(fd, 1));
		page = map(PAGE, MAP_SHARED, fd);
		TELL(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
		CHECK(munmap(page, PAGE));
		TELL(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SEAL));
		TELL(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW));
		TELL((long)mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0));
		TELL(memfd_create("bad", 0x8000));
	}
	TELL(fcntl(fd, F_GET_SEALS));
	TELL(write(fd, "more", 4));
	TELL(ftruncate(fd, 100));
}

CASE(descriptor_settings)
{
	int fd = create("file"), count = 0;

	put(fd, "seven..");
	ONLY_IF_CHANGED;
	CHECK(lseek(fd, 2, SEEK_SET));
	TELL(ioctl(fd, FIONREAD, &count) ?: count);
	TELL(isatty(fd));
	TELL(fcntl(fd, F_SETOWN, getpid()));
	TELL(fcntl(fd, F_GETOWN) == getpid());
	TELL(fcntl(fd, F_SETSIG, SIGUSR1));
	TELL(fcntl(dup(fd), F_GETSIG));
	TELL(fcntl(fd, F_GETLEASE));
	TELL(process_vm_readv(getpid(), &(struct iovec){ &count, 4 }, 1, &(struct iovec){ &fd, 4 },
			      1, 0));
	TELL(count == fd);
}

static void tell_line(const char *path, const char *start)
{
	FILE *file = fopen(path, "r");
	char line[200];

	EXPECT(file);
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, start, strlen(start)))
			say("%s", line);
	fclose(file);
}

static const char *link_of(const char *path)
{
	static char target[200];

	target[CHECK(readlink(path, target, sizeof(target) - 1))] = '\0';
	return target;
}

CASE(proc_describes_the_program)
{
	char path[64], state;
	int pid, parent, group, pipes[2];
	struct stat status;
	pid_t child;

	ONLY_IF_CHANGED;
	CHECK(prctl(PR_SET_NAME, "named"));
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 100, 200 }));
	umask(027);
	mask(SIG_BLOCK, SIGUSR1);
	for (const char *const *key =
		     (const char *[]){ "Name", "Umask", "Uid", "Threads", "SigBlk", 0 };
	     *key; key++)
		tell_line("/proc/self/status", *key);
	tell_line("/proc/self/limits", "Max open files");
	EXPECT(fscanf(fopen("/proc/self/stat", "r"), "%d (named) %c %d %d", &pid, &state, &parent,
		      &group) == 4);
	say("%d %c %d %d", pid == getpid(), state, parent == getppid(), group == getpgrp());
	TELL(atoi(link_of("/proc/self")) == getpid());
	TELL(!strcmp(link_of("/proc/self/cwd"), getcwd(NULL, 0)));
	CHECK(pipe(pipes));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", pipes[0]);
	say("%.6s", link_of(path));
	child = IN_CHILD(get(pipes[0]));
	snprintf(path, sizeof(path), "/proc/%d/comm", child);
	TELL(stat(path, &status));
	tell_line(path, "");
	put(pipes[1], "go");
	reap(child);
	TELL(open(path, O_RDONLY));
	TELL(open("/proc/self/nothing", O_RDONLY));
}

CASE(sys_describes_the_machine)
{
	struct stat status;
	DIR *folder;
	int count = 0;

	ONLY_IF_CHANGED;
	tell_line("/sys/devices/system/cpu/possible", "");
	TELL(stat("/sys/devices/system/cpu/cpu0", &status) ?: S_ISDIR(status.st_mode));
	TELL(access("/sys/devices/system/nothing", R_OK));
	EXPECT(folder = opendir("/sys/devices/system/cpu"));
	while (readdir(folder))
		count++;
	say("%d %ld", count, sysconf(_SC_NPROCESSORS_CONF));
}

CASE(semaphore_sets)
{
	struct sembuf both[] = { { 0, -1, IPC_NOWAIT }, { 1, -1, IPC_NOWAIT } };
	int set;

	ONLY_IF_CHANGED;
	set = CHECK(semget(IPC_PRIVATE, 2, 0600));
	TELL(semctl(set, 0, SETALL, (unsigned short[]){ 3, 0 }));
	TELL(semop(set, both, 2));
	TELL(semctl(set, 0, GETVAL));
	TELL(semtimedop(set, &(struct sembuf){ 1, -1, 0 }, 1, &(struct timespec){ 0, MS }));
	TELL(semop(set, &(struct sembuf){ 2, 1, 0 }, 1));
	TELL(semctl(set, 0, IPC_RMID));
	TELL(semctl(set, 0, GETVAL));
}

CASE(lowered_limits_hold_for_recorded_calls)
{
	if (CHANGED) {
		CHECK(setrlimit(RLIMIT_DATA, &(struct rlimit){ 400 << 20, 400 << 20 }));
		CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 0, 0 }));
	}
	TELL(mmap(NULL, 1 << 30, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
	mask(SIG_BLOCK, SIGRTMIN);
	TELL(sigqueue(getpid(), SIGRTMIN, (union sigval){ 0 }));
}
