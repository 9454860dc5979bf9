// SPDX-License-Identifier: MIT
#include "kernel/user/drain/attach/guardian.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "kernel/user/drain/attach/link.h"
#include "kernel/user/drain/attach/refusals.h"
#include "kernel/user/drain/attach/vdso.h"
#include "kernel/user/drain/proc.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/util.h"
#include "kernel/user/guest.h"

#define NAP 200 /* microseconds */
#define MOST_NUDGES 1000
#define POKE_PERIOD (10 * MILLISECOND)
#define PATIENCE (10 * SECOND)

struct host {
	struct tracee tracee;
	struct layout layout;
	bool has_guest;
};

static struct host *hosts; /* parents first */
static size_t host_count;
static pid_t culprit;

static bool is_host(pid_t pid)
{
	for_each(host, hosts, host_count) if (host->tracee.pid == pid) return true;
	return false;
}

static void add_host(pid_t pid)
{
	APPEND(hosts, host_count)->tracee = (struct tracee){ .pid = pid, .memory = -1 };
}

/* Of the first @parents hosts. */
static void add_children(size_t parents)
{
	DIR *all = opendir("/proc");

	for (struct dirent *entry; all && (entry = readdir(all));) {
		pid_t pid = atoi(entry->d_name), parent = pid ? proc_parent(pid) : 0;

		for (size_t i = 0; i < parents; i++)
			if (hosts[i].tracee.pid == parent && !is_host(pid) && !proc_has_ended(pid))
				add_host(pid);
	}
	if (all)
		closedir(all);
}

/*
 * Visits one generation after another, and drops the descendants that end meanwhile. So a parent is
 * stopped before its children are listed, and the child of a vfork has time for its exec.
 */
static const char *visit_hosts(pid_t first, const char *(*visit)(struct host *host, int link),
			       int link)
{
	host_count = 0;
	add_host(first);
	for (size_t done = 0; done < host_count; add_children(done)) {
		for (; done < host_count; done++) {
			struct host *host = &hosts[done];
			const char *failure;

			culprit = host->tracee.pid;
			if (culprit == getppid())
				return "this command is one of its descendants";
			failure = visit(host, link);
			if (failure && (!done || !proc_has_ended(culprit)))
				return failure;
			if (failure)
				tracee_release(&host->tracee);
		}
	}
	return NULL;
}

/* While it runs. A descendant may be in the middle of an exec, so only the stop decides on those.
 */
static const char *look_at(struct host *host, int link)
{
	pid_t pid = host->tracee.pid;
	const char *failure = refuse_process(pid);
	int error = failure ? 0 : tracee_open(&host->tracee, pid, pid);

	failure = failure ?: error ? refuse_for(pid, error) : layout_read(&host->layout, pid, link);
	tracee_release(&host->tracee);
	layout_free(&host->layout);
	return host == hosts ? failure : NULL;
}

static bool is_seized(const struct tracee *tracee, pid_t tid)
{
	for_each(thread, tracee->threads, tracee->thread_count) if (thread->tid == tid) return true;
	return false;
}

/* Returns how many were new, or a negative errno. */
static int seize_threads(struct tracee *tracee)
{
	char *path = text_of("/proc/%d/task", tracee->pid);
	DIR *threads = opendir(path);
	int count = threads ? 0 : -ESRCH;

	for (struct dirent *entry; count >= 0 && (entry = readdir(threads));) {
		pid_t tid = atoi(entry->d_name);
		int error = !tid || is_seized(tracee, tid) ? -ESRCH : tracee_seize(tracee, tid);

		count = !error ? count + 1 : error == -ESRCH || proc_has_ended(tid) ? count : error;
	}
	if (threads)
		closedir(threads);
	free(path);
	return count;
}

/* Its code reads memory that no snapshot holds. */
static int nudge_out_of_vdso(struct tracee *tracee, __u64 vdso)
{
	int count = 0;

	for_each(thread, tracee->threads, tracee->thread_count)
	{
		if (thread->regs.rip - vdso < vdso_size()) {
			tracee_nudge(thread);
			count++;
		}
	}
	return count;
}

static int stop_threads(struct tracee *tracee, __u64 vdso)
{
	for (int round = 0; round < MOST_NUDGES; round++) {
		int count = seize_threads(tracee), error = tracee_await(tracee);

		if (count < 0 || error)
			return count < 0 ? count : error;
		if (!count && !nudge_out_of_vdso(tracee, vdso))
			return tracee->threads->tid == tracee->pid ? 0 : -ESRCH;
	}
	return -ETIMEDOUT;
}

static const char *stop(struct host *host, int link)
{
	struct tracee *tracee = &host->tracee;
	pid_t pid = tracee->pid;
	const char *failure = refuse_process(pid);
	int error = failure ? 0 : stop_threads(tracee, 0) ?: stop_threads(tracee, proc_auxv(pid, AT_SYSINFO_EHDR));
	struct tracee opened;

	if (failure || error || (error = tracee_open(&opened, pid, pid)))
		return failure ?: refuse_for(pid, error);
	tracee->memory = opened.memory;
	return refuse_process(pid) ?: layout_read(&host->layout, pid, link);
}

static const char *bring_guests(const struct luggage *luggage)
{
	for_each(host, hosts, host_count)
	{
		const char *failure = host->tracee.thread_count
					      ? guest_bring(&host->tracee, &host->layout, luggage)
					      : NULL;

		culprit = host->tracee.pid;
		if (failure && (host == hosts || !proc_has_ended(culprit)))
			return failure;
		host->has_guest = host->tracee.thread_count && !failure;
	}
	return NULL;
}

/* One after another, so that the first process's first thread is the first task. */
static void start_guests(void)
{
	for_each(host, hosts, host_count)
	{
		__s64 deadline = now(CLOCK_MONOTONIC) + SECOND;

		if (host->has_guest)
			guest_start(&host->tracee);
		tracee_release(&host->tracee);
		while (guest_state(host->tracee.pid) == OD_GUEST_ARRIVING &&
		       now(CLOCK_MONOTONIC) < deadline)
			usleep(NAP);
	}
}

static bool attach(pid_t pid, int link, const struct luggage *luggage)
{
	const char *failure = (culprit = pid, refuse_machine()) ?: visit_hosts(pid, look_at, link)
				      ?: visit_hosts(pid, stop, link) ?: bring_guests(luggage);

	if (!failure) {
		start_guests();
		return true;
	}
	for_each(host, hosts, host_count)
	{
		if (host->has_guest)
			guest_take_back(&host->tracee, &host->layout);
		tracee_release(&host->tracee);
	}
	if (culprit == pid)
		say("cannot record process %d: %s", pid, failure);
	else
		say("cannot record process %d, for its descendant %d: %s", pid, culprit, failure);
	return false;
}

static bool is_staying(pid_t tid)
{
	int state = guest_state(tid);

	return state >= 0 && state != OD_GUEST_LEFT;
}

/* A poke is a SIGSEGV, so only a process that is seen to have the engine gets one. */
static void summon_guests(void)
{
	for_each(channel, session->channels, shared_channel_count())
	{
		pid_t pid = load(channel->pid), tid = load(channel->tid);

		if (load(channel->state) != OD_CHANNEL_OPEN ||
		    load(channel->role) != OD_ROLE_GUEST || !is_staying(tid))
			continue;
		shared_poke(channel);
		if (!is_host(pid))
			add_host(pid);
	}
}

/* Returns whether any is left. */
static bool remove_guests(void)
{
	bool is_left = false;

	for_each(leaver, freeze->leavers, ARRAY_SIZE(freeze->leavers)) if (load(*leaver))
		guest_remove(__atomic_exchange_n(leaver, 0, __ATOMIC_SEQ_CST));
	for_each(host, hosts, host_count) is_left =
		is_left || is_staying(culprit = host->tracee.pid);
	return is_left;
}

/* Returns false if one has not left. */
static bool see_out(void)
{
	__s64 deadline = now(CLOCK_MONOTONIC) + PATIENCE, next_summons = 0;

	publish(session->state, OD_SESSION_STOPPED);
	shared_announce(&freeze->word, roundup(load(freeze->word), OD_PHASES));
	for (__s64 time; (time = now(CLOCK_MONOTONIC)) < deadline; usleep(NAP)) {
		if (time >= next_summons) {
			add_children(host_count);
			summon_guests();
			next_summons = now(CLOCK_MONOTONIC) + POKE_PERIOD;
		}
		if (remove_guests())
			continue;
		add_children(host_count);
		if (!remove_guests())
			return true;
	}
	return false;
}

void guardian_run(pid_t pid, int link, const struct luggage *luggage)
{
	struct pollfd drain = { .fd = link, .events = POLLIN };
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "guardian");
	publish(freeze->guarded, true);
	if (!attach(pid, link, luggage))
		_exit(1);
	for_each(fd, luggage->fds, ARRAY_SIZE(luggage->fds)) close(*fd);
	link_announce_arrival(link);

	while (load(session->state) == OD_SESSION_RECORDING &&
	       !poll(&drain, 1, POKE_PERIOD / MILLISECOND))
		;
	if (!see_out())
		say("warning: process %d is busy in the kernel. It will go on as it was, but keep "
		    "the recorder's idle memory",
		    culprit);
	shared_announce(&freeze->guarded, false);
	_exit(0);
}
