// SPDX-License-Identifier: MIT
/*
 * To thaw is to have each frozen process fork again. Those forks wake where their originals were:
 * one in od_freeze, and the rest waiting for the baton.
 */
#include "kernel/user/replay/frozen.h"

#include "kernel/user/replay/inspect.h"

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
	__u32 busy; /* a futex: the processes that have yet to do as they were told */
	__u32 failures;
	__u64 bytes;
	void (*errand)(void);
	struct frozen *newest;
	struct frozen slots[OD_FROZEN_SLOTS];
} * all;

void od_frozen_setup(void)
{
	all = od_session_memory(sizeof(*all));
}

static void acknowledge(void)
{
	if (!od_add(&all->busy, -1))
		od_futex_wake(&all->busy, __INT_MAX__);
}

static void await_acknowledgements(void)
{
	for (__u32 busy; (busy = od_load(&all->busy));)
		od_sys(futex, &all->busy, FUTEX_WAIT, busy);
}

static void send(struct od_space *space, void (*errand)(void))
{
	od_add(&all->busy, 1);
	od_send_errand(space, errand);
	await_acknowledgements();
}

static void send_to_others(void (*errand)(void))
{
	for_each_task(task) {
		const struct od_task *first = od_world->tasks;

		while (first->space != task->space)
			first = first->next;
		if (first == task && !od_is_own_space(task->space))
			send(task->space, errand);
	}
}

static void run_errand(void)
{
	all->errand();
	acknowledge();
}

void od_run_elsewhere(void (*errand)(void))
{
	all->errand = errand;
	send_to_others(run_errand);
}

static void quit(void)
{
	acknowledge();
	od_sys(exit_group, 0);
}

void od_quit_elsewhere(void)
{
	send_to_others(quit);
}

void od_quit_space(struct od_space *space)
{
	send(space, quit);
}

static void tell(struct frozen *frozen, enum order order)
{
	all->bytes = 0;
	od_store(&all->busy, frozen->processes);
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
			quit();
		if (frozen->order == WEIGH) {
			od_add(&all->bytes, own_memory());
			acknowledge();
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
	od_add(&all->busy, 1);
	if (od_suspend_advice())
		pid = fork();
	if (!pid) {
		od_sys(setpgid, 0, 0);
		acknowledge();
		stay_frozen(frozen, seen);
		od_sys(setpgid, 0, RUNNING_GROUP);
		od_space_enter();
	} else if (pid > 0) {
		frozen->processes++;
		all->bytes += most_memory();
	} else {
		all->failures++;
		acknowledge();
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
		acknowledge();
	await_acknowledgements();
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
	await_acknowledgements();
	all->slots[slot].processes = 0;
}

__u64 od_weigh_frozen(__u64 slot)
{
	tell(&all->slots[slot], WEIGH);
	await_acknowledgements();
	return all->bytes;
}
