// SPDX-License-Identifier: MIT
/*
 * To restore them is to have each fork again. Those forks wake where their originals were: one in
 * od_save_forks, and the rest waiting for the run token.
 */
#include "kernel/user/replay/checkpoint/forks.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/errands.h"
#include "kernel/user/replay/world/memory/advice.h"

#define RUNNING_GROUP 1

enum order {
	RESTORE,
	WEIGH,
	DROP
};

static struct {
	__u32 failures;
	__u64 bytes;
	struct od_forks *newest;
} * all;

void od_forks_setup(void)
{
	all = od_session_memory(sizeof(*all));
}

static void tell(struct od_forks *forks, enum order order)
{
	all->bytes = 0;
	od_expect_acknowledgements(forks->processes);
	forks->order = order;
	od_add(&forks->serial, 1);
	od_futex_wake(&forks->serial, __INT_MAX__);
}

static __u64 most_memory(void)
{
	struct rusage usage = { 0 };

	od_sys(getrusage, RUSAGE_SELF, &usage);
	return usage.ru_maxrss << 10;
}

/* Its share of the pages, and the tables that map them all. */
static __u64 own_memory(void)
{
	int fd = od_sys(open, "/proc/self/smaps_rollup", O_RDONLY);
	char text[2048] = "";
	const char *figure;

	od_sys(read, fd, text, sizeof(text) - 1);
	od_sys(close, fd);
	for (const char *at = text; *at; at++) {
		if (!(figure = od_after(at, "Pss_Anon:")))
			continue;
		while (*figure == ' ')
			figure++;
		return (od_parse(&figure) << 10) + most_memory() / (OD_PAGE / sizeof(__u64));
	}
	return most_memory();
}

static long fork(void)
{
	return od_sys(clone, CLONE_FILES | CLONE_PARENT | SIGCHLD);
}

/* Returns in each process that is restored, and never in a keeper. */
static void stay_idle(struct od_forks *forks, __u32 seen, bool is_keeper)
{
	for (;; seen++) {
		long pid;

		while (od_load(&forks->serial) == seen)
			od_sys(futex, &forks->serial, FUTEX_WAIT, seen);
		if (forks->order == DROP)
			od_acknowledge_and_quit();
		if (forks->order == WEIGH) {
			od_add(&all->bytes, own_memory());
			od_acknowledge();
		} else if (is_keeper) {
			od_acknowledge();
		} else if (!(pid = fork())) {
			return;
		} else if (pid < 0) {
			od_end(OD_END_FAILED, "a checkpoint could not fork (errno %ld)", -pid);
		}
	}
}

/* Returns true in a process that has been restored. */
static bool save(void)
{
	struct od_forks *forks = all->newest;
	__u32 seen = forks->serial;
	long pid = -ENOMEM;

	/* The fork acknowledges too, once it has left the group. */
	od_expect_acknowledgements(1);
	if (od_suspend_advice())
		pid = fork();
	if (!pid) {
		od_sys(setpgid, 0, 0);
		od_acknowledge();
		stay_idle(forks, seen, false);
		od_sys(setpgid, 0, RUNNING_GROUP);
		od_space_enter();
	} else if (pid > 0) {
		forks->processes++;
		all->bytes += most_memory();
	} else {
		all->failures++;
		od_acknowledge();
	}
	od_resume_advice();
	return !pid;
}

static void save_on_errand(void)
{
	save();
}

long od_save_forks(struct od_forks *forks)
{
	bool restored;

	all->newest = forks;
	all->bytes = all->failures = 0;
	od_run_elsewhere(save_on_errand);
	restored = save();
	if (restored)
		od_acknowledge();
	od_await_acknowledgements();
	if (restored)
		return 0;
	if (!all->failures)
		return all->bytes;
	od_drop_forks(forks);
	return -ENOMEM;
}

bool od_add_keeper(struct od_forks *forks)
{
	__u32 seen = forks->serial;
	long pid;

	od_expect_acknowledgements(1);
	pid = od_sys(clone, CLONE_PARENT | SIGCHLD);
	if (!pid)
		od_sys(setpgid, 0, 0);
	if (pid <= 0)
		od_acknowledge();
	if (!pid)
		stay_idle(forks, seen, true);
	od_await_acknowledgements();
	if (pid < 0)
		return false;
	forks->keeper = pid;
	forks->processes++;
	return true;
}

void od_restore_forks(struct od_forks *forks)
{
	tell(forks, RESTORE);
}

void od_drop_forks(struct od_forks *forks)
{
	tell(forks, DROP);
	od_await_acknowledgements();
	forks->processes = forks->keeper = 0;
}

__u64 od_weigh_forks(struct od_forks *forks)
{
	tell(forks, WEIGH);
	od_await_acknowledgements();
	return all->bytes;
}
