// SPDX-License-Identifier: MIT
/*
 * A checkpoint is a frozen fork of each process, and a copy of the stores.
 *
 * Restoring one ends the running processes, puts the stores back, and has each frozen process fork
 * again. Those forks wake where their originals were: one in a halt, and the rest waiting for the
 * baton. All of them share the one table of real descriptors, which no timeline owns any of.
 */
#include "kernel/user/debug/debug.h"

#define MAX_ADVICE 1024

OD_WRAP(od_coroutine_end);

enum order {
	THAW,
	WEIGH,
	DROP
};

struct checkpoint {
	__u32 serial; /* a futex: counts its orders */
	enum order order;
	__u32 processes; /* 0 for a free slot */
	int stores;
};

struct checkpoints {
	__u32 busy; /* a futex: the processes that have yet to do as they were told */
	__u32 failures;
	__u64 bytes;
	struct checkpoint *newest;
	struct checkpoint slots[OD_MAX_CHECKPOINTS];
};

static struct checkpoints *all;

/* The ranges that the program keeps from its own forks. A checkpoint needs them. */
static struct advice {
	__u64 start, end;
	int kind;
} advice[MAX_ADVICE];
static __u32 advice_count;

void od_checkpoint_setup(void)
{
	all = od_session_memory(sizeof(*all));
}

void od_forget_advice(void)
{
	advice_count = 0;
}

static void add_advice(struct advice more)
{
	if (more.start >= more.end)
		return;
	if (advice_count == MAX_ADVICE)
		od_end(OD_END_FAILED, "the program keeps too many ranges from its forks");
	advice[advice_count++] = more;
}

/* A @kind of 0 is any. */
static void remove_advice(__u64 start, __u64 end, int kind)
{
	for (__u32 i = advice_count; i--;) {
		struct advice old = advice[i];

		if (old.end <= start || old.start >= end || (kind && kind != old.kind))
			continue;
		advice[i] = advice[--advice_count];
		add_advice((struct advice){ old.start, start, old.kind });
		add_advice((struct advice){ end, old.end, old.kind });
	}
}

/* Each kind's opposite has the next number. */
void od_follow_advice(const struct od_call *call)
{
	__u64 start = call->number == __NR_mmap ? (__u64)call->result : call->args[0];
	__u64 end = od_page_up(start + call->args[1]);
	int kind = call->args[2] & ~1;

	if (call->number == __NR_mmap || call->number == __NR_munmap)
		remove_advice(start, end, 0);
	if (call->number != __NR_madvise || (kind != MADV_DONTFORK && kind != MADV_WIPEONFORK))
		return;
	remove_advice(start, end, kind);
	if (kind == (int)call->args[2])
		add_advice((struct advice){ start, end, kind });
}

static void give_advice(bool opposite)
{
	for (__u32 i = 0; i < advice_count; i++)
		od_sys(madvise, advice[i].start, advice[i].end - advice[i].start,
		       advice[i].kind + opposite);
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

/* Returns how many there are. */
static __u32 send_to_others(void (*errand)(void))
{
	__u32 count = 0;

	for_each_task(task) {
		const struct od_task *first = od_world->tasks;

		while (first->space != task->space)
			first = first->next;
		if (first != task || od_is_own_space(task->space))
			continue;
		count++;
		od_add(&all->busy, 1);
		od_send_errand(task->space, errand);
	}
	await_acknowledgements();
	return count;
}

static void tell(struct checkpoint *checkpoint, enum order order)
{
	all->bytes = 0;
	od_store(&all->busy, checkpoint->processes);
	checkpoint->order = order;
	od_add(&checkpoint->serial, 1);
	od_futex_wake(&checkpoint->serial, __INT_MAX__);
}

static void quit(void)
{
	acknowledge();
	od_sys(exit_group, 0);
}

/* Left to end in its own time, a process could wake in another timeline's arena. */
void __wrap_od_coroutine_end(struct od_task *task)
{
	if (task->space->tasks == 1 && !od_is_own_space(task->space)) {
		od_add(&all->busy, 1);
		od_send_errand(task->space, quit);
		await_acknowledgements();
	}
	__real_od_coroutine_end(task);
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
	long pid = od_sys(clone, CLONE_FILES | CLONE_PARENT | SIGCHLD);

	if (pid < 0)
		od_add(&all->failures, 1);
	return pid;
}

/* Returns in each process that is thawed. */
static void stay_frozen(struct checkpoint *checkpoint, __u32 seen)
{
	for (;; seen++) {
		long pid;

		while (od_load(&checkpoint->serial) == seen)
			od_sys(futex, &checkpoint->serial, FUTEX_WAIT, seen);
		if (checkpoint->order == DROP)
			quit();
		if (checkpoint->order == WEIGH) {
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
	struct checkpoint *checkpoint = all->newest;
	__u32 seen = checkpoint->serial;
	long pid;

	give_advice(true);
	pid = fork();
	if (!pid) {
		stay_frozen(checkpoint, seen);
		od_space_enter();
	} else if (pid > 0) {
		od_add(&checkpoint->processes, 1);
		od_add(&all->bytes, most_memory());
	}
	give_advice(false);
	return !pid;
}

static void freeze_on_errand(void)
{
	freeze();
	acknowledge();
}

static struct checkpoint *find(__u64 slot)
{
	return slot < OD_MAX_CHECKPOINTS && all->slots[slot].processes ? &all->slots[slot] : NULL;
}

static __u64 size_of(int file)
{
	return od_max(od_sys(lseek, file, 0, SEEK_END), 0);
}

long od_save_checkpoint(__u64 slot)
{
	struct checkpoint *checkpoint = &all->slots[slot % OD_MAX_CHECKPOINTS];

	if (checkpoint->processes)
		return -EEXIST;
	all->newest = checkpoint;
	all->bytes = all->failures = 0;
	send_to_others(freeze_on_errand);
	if (freeze()) {
		acknowledge();
		await_acknowledgements();
		return 0;
	}
	checkpoint->stores = od_save_stores();
	if (checkpoint->stores >= 0 && !all->failures)
		return all->bytes + size_of(checkpoint->stores);
	od_sys(close, checkpoint->stores);
	checkpoint->stores = -1;
	od_drop_checkpoint(slot);
	return -ENOMEM;
}

long od_restore_checkpoint(__u64 slot)
{
	struct checkpoint *checkpoint = find(slot);

	if (!checkpoint)
		return -ENOENT;
	send_to_others(quit);
	od_restore_stores(checkpoint->stores);
	tell(checkpoint, THAW);
	return od_sys(exit_group, 0);
}

long od_drop_checkpoint(__u64 slot)
{
	struct checkpoint *checkpoint = find(slot);

	if (!checkpoint)
		return -ENOENT;
	tell(checkpoint, DROP);
	await_acknowledgements();
	od_sys(close, checkpoint->stores);
	checkpoint->processes = 0;
	return 0;
}

long od_weigh_checkpoint(__u64 slot)
{
	struct checkpoint *checkpoint = find(slot);

	if (!checkpoint)
		return -ENOENT;
	tell(checkpoint, WEIGH);
	await_acknowledgements();
	return all->bytes + size_of(checkpoint->stores);
}
