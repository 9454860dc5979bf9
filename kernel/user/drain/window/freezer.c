// SPDX-License-Identifier: MIT
#include "kernel/user/drain/window/freezer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

#include "kernel/user/drain/output.h"
#include "kernel/user/drain/proc.h"
#include "kernel/user/drain/rings.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/signals.h"
#include "kernel/user/drain/window/frozen.h"

#define ROUND (MILLISECOND / 5)
#define SLOW_ROUNDS 8 /* after which a task may turn out to be a zombie */
#define DESCRIBING_PATIENCE (20 * SECOND)

/* Whether a pid is still the program's. Finding out costs as much as it has descriptors. */
struct verdict {
	pid_t pid;
	bool is_ours;
};

static const struct launch *program;
static struct outcome *news;
static __u32 attempt;
static void *verdicts;

#define for_each_channel(channel) for_each(channel, session->channels, shared_channel_count())

static int by_pid(const void *left, const void *right)
{
	return COMPARE(((const struct verdict *)left)->pid, ((const struct verdict *)right)->pid);
}

static bool is_ours(pid_t pid, pid_t tid)
{
	struct verdict *verdict = set_find(&verdicts, &(struct verdict){ .pid = pid }, by_pid);

	if (!verdict) {
		verdict = must(malloc(sizeof(*verdict)));
		*verdict = (struct verdict){ pid,
					     signals_can_reach(pid, tid, program->engine_socket) };
		set_add(&verdicts, verdict, by_pid);
	}
	return verdict->is_ours;
}

/* The channel of a task that was killed, or that has left the recording, stays open for a while. */
static bool has_task(const struct od_channel *channel, bool closely)
{
	__u32 state = load(channel->state), role = load(channel->role);
	pid_t pid = load(channel->pid), tid = load(channel->tid);

	if (state != OD_CHANNEL_OPEN || role >= OD_ROLE_GONE)
		return state == OD_CHANNEL_CLAIMED;
	if (!tid)
		return true;
	if (role == OD_ROLE_EXECS)
		return !closely || signals_can_reach(pid, pid, program->engine_socket);
	if (tgkill(pid, tid, 0) && errno == ESRCH)
		return false;
	return !(closely && proc_has_ended(tid)) && is_ours(pid, tid);
}

static bool rests(const struct od_channel *channel)
{
	return load(channel->state) == OD_CHANNEL_OPEN && load(channel->role) < OD_ROLE_EXECS &&
	       load(channel->attempt) == attempt;
}

/* Returns false if the program or the recording has ended. */
static bool serve_a_round(void)
{
	struct pollfd socket = { .fd = program->socket, .events = POLLIN };

	for (struct timespec wait = { 0, ROUND }; ppoll(&socket, 1, &wait, NULL) > 0;
	     wait.tv_nsec = 0)
		if (!requests_serve(program->socket, news))
			return false;
	return output_active();
}

/* Returns a task that does not rest yet, or NULL. */
static const struct od_channel *summon(bool closely)
{
	const struct od_channel *late = NULL;

	for_each_channel(channel)
	{
		if (rests(channel) || !has_task(channel, closely))
			continue;
		late = channel;
		if (load(channel->tid))
			shared_poke(channel);
	}
	return late;
}

static bool gather(__s64 patience)
{
	__s64 deadline = now(CLOCK_MONOTONIC) + patience;

	for (int round = 0;; round++) {
		bool closely = round % SLOW_ROUNDS == SLOW_ROUNDS - 1;
		/* A task may have made another behind the first look. */
		const struct od_channel *late = summon(closely) ?: summon(closely);

		if (!late)
			return true;
		if (now(CLOCK_MONOTONIC) > deadline) {
			frozen_fail(load(late->pid),
				    load(late->tid) ? "a thread did not come to rest"
						    : "it is in a pid namespace of its own");
			return false;
		}
		if (!serve_a_round())
			return false;
	}
}

static bool is_ready(const struct process *process)
{
	return process->is_described &&
	       load(session->channels[process->frozen.helper].role) >= OD_ROLE_COPYING;
}

static bool await_descriptions(void)
{
	__s64 deadline = now(CLOCK_MONOTONIC) + DESCRIBING_PATIENCE;

	for_each(process, processes, process_count)
	{
		for (int round = 1; !is_ready(process) && !frozen_failure; round++) {
			if (!serve_a_round())
				return false;
			if (now(CLOCK_MONOTONIC) > deadline ||
			    (round % SLOW_ROUNDS == 0 &&
			     proc_has_ended(proc_number(process->status, "Pid:", 10, 0))))
				frozen_fail(process->pid, "it did not describe itself");
		}
	}
	return process_count && !frozen_failure;
}

static bool describe(void)
{
	struct sysinfo system;

	for_each_channel(channel) if (rests(channel)) channel->fd_limit =
		frozen_expect(channel->pid, channel->tid)->fd_limit;
	freeze->swaps = sysinfo(&system) || system.freeswap != system.totalswap;
	if (frozen_failure)
		return false;
	shared_announce(&freeze->word, attempt * OD_PHASES + OD_DESCRIBING);
	rings_flush();
	return await_descriptions();
}

bool freezer_freeze(const struct launch *launch, struct outcome *outcome, __s64 patience)
{
	program = launch;
	news = outcome;
	frozen_reset(++attempt);
	rings_await_helpers(attempt);
	for_each_channel(channel) has_task(channel, false);
	shared_announce(&freeze->word, attempt * OD_PHASES + OD_GATHERING);
	return gather(patience) && describe();
}

static bool any(void *verdict)
{
	return verdict;
}

/* A helper takes much memory of a process that writes fast. If that runs out, it should go first.
 */
static void offer_helper(const struct process *process)
{
	pid_t helper = load(session->channels[process->frozen.helper].pid);
	char *path = text_of("/proc/%d/oom_score_adj", helper),
	     *status = proc_read(NULL, "%d/status", helper);
	FILE *score = (pid_t)proc_number(status, "PPid:", 10, 0) == process->pid ? fopen(path, "we")
										 : NULL;

	if (score) {
		fputs("1000", score);
		fclose(score);
	}
	free(status);
	free(path);
}

void freezer_thaw(void)
{
	shared_announce(&freeze->word, attempt * OD_PHASES + OD_THAWED);
	set_sweep(&verdicts, by_pid, any);
	for_each(process, processes, process_count) if (process->is_described)
		offer_helper(process);
}
