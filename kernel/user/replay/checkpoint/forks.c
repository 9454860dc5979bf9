// SPDX-License-Identifier: MIT
/*
 * To thaw is to have each frozen process fork again. Those forks wake where their originals were:
 * one in od_freeze, and the rest waiting for the run token.
 */
#include "kernel/user/replay/checkpoint/forks.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/errands.h"
#include "kernel/user/replay/world/memory/advice.h"

#define RUNNING_GROUP 1

enum order {
	THAW,
	WEIGH,
	DROP
};

struct frozen {
	__u32 serial; /* a futex: counts its orders */
	enum order order;
	__u32 processes; /* 0 for a free slot */
};

static struct {
	__u32 failures;
	__u64 bytes;
	struct frozen *newest;
	struct frozen slots[OD_FROZEN_SLOTS];
} * all;

void od_frozen_setup(void)
{
	all = od_session_memory(sizeof(*all));
}

static void tell(struct frozen *frozen, enum order order)
{
	all->bytes = 0;
	od_expect_acknowledgements(frozen->processes);
	frozen->order = order;
	od_add(&frozen->serial, 1);
	od_futex_wake(&frozen->serial, __INT_MAX__);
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

/* Returns in each process that is thawed. */
static void stay_frozen(struct frozen *frozen, __u32 seen)
{
	for (;; seen++) {
		long pid;

		while (od_load(&frozen->serial) == seen)
			od_sys(futex, &frozen->serial, FUTEX_WAIT, seen);
		if (frozen->order == DROP)
			od_acknowledge_and_quit();
		if (frozen->order == WEIGH) {
			od_add(&all->bytes, own_memory());
			od_acknowledge();
		} else if (!(pid = fork())) {
			return;
		} else if (pid < 0) {
			od_end(OD_END_FAILED, "a checkpoint could not fork (errno %ld)", -pid);
		}
	}
}

/* Returns true in a process that has been thawed. */
static bool freeze(void)
{
	struct frozen *frozen = all->newest;
	__u32 seen = frozen->serial;
	long pid = -ENOMEM;

	/* The fork acknowledges too, once it has left the group. */
	od_expect_acknowledgements(1);
	if (od_suspend_advice())
		pid = fork();
	if (!pid) {
		od_sys(setpgid, 0, 0);
		od_acknowledge();
		stay_frozen(frozen, seen);
		od_sys(setpgid, 0, RUNNING_GROUP);
		od_space_enter();
	} else if (pid > 0) {
		frozen->processes++;
		all->bytes += most_memory();
	} else {
		all->failures++;
		od_acknowledge();
	}
	od_resume_advice();
	return !pid;
}

static void freeze_on_errand(void)
{
	freeze();
}

bool od_is_frozen(__u64 slot)
{
	return slot < OD_FROZEN_SLOTS && all->slots[slot].processes;
}

long od_freeze(__u64 slot)
{
	bool thawed;

	if (slot >= OD_FROZEN_SLOTS || od_is_frozen(slot))
		return -EEXIST;
	all->newest = &all->slots[slot];
	all->bytes = all->failures = 0;
	od_run_elsewhere(freeze_on_errand);
	thawed = freeze();
	if (thawed)
		od_acknowledge();
	od_await_acknowledgements();
	if (thawed)
		return 0;
	if (!all->failures)
		return all->bytes;
	od_drop_frozen(slot);
	return -ENOMEM;
}

void od_thaw(__u64 slot)
{
	tell(&all->slots[slot], THAW);
}

void od_drop_frozen(__u64 slot)
{
	tell(&all->slots[slot], DROP);
	od_await_acknowledgements();
	all->slots[slot].processes = 0;
}

__u64 od_weigh_frozen(__u64 slot)
{
	tell(&all->slots[slot], WEIGH);
	od_await_acknowledgements();
	return all->bytes;
}
