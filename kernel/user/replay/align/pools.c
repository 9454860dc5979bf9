// SPDX-License-Identifier: MIT
/*
 * Keeps each job of a thread pool with the thread that had it in the recording.
 *
 * An idle worker waits on a futex. If that wait is added, it is real, and takes the wake that was
 * meant for another worker, whose steps then hold the input that the job needs. So a wait for work
 * is told from a wait for a lock, and may be matched past other calls.
 */
#include "kernel/user/replay/align/pools.h"
#include "kernel/core/hash.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/steps.h"

/* What the usual mutex holds while a thread waits for it. */
#define CONTENDED 2

/* By a futex's address now, its recorded one. A condition variable uses two words in turn. */
struct aliases {
	struct {
		__u64 pair, recorded;
	} of[1024];
};
OD_SHARED(struct aliases, aliases);

/* By task number: it has waited for work, and done none of its recorded work since. */
struct idlers {
	bool of[8192];
};
OD_SHARED(struct idlers, idlers);

static bool *idleness_of(const struct od_task *task)
{
	return &idlers->of[task->number % od_count(idlers->of)];
}

static __u64 pair_of(__u64 address)
{
	return address / (2 * sizeof(__u32));
}

static bool waits_for_work(__u64 operation, __u64 value)
{
	operation &= FUTEX_CMD_MASK;
	return (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
	       (__u32)value != CONTENDED;
}

static bool is_futex(const struct od_call *call)
{
	return call->row && call->row->family == OD_FUTEX;
}

bool od_is_rest(const struct od_step *step)
{
	return od_is_event(step, OD_EVENT_SYSCALL, __NR_futex) &&
	       waits_for_work(od_arg_of(step, 1), od_arg_of(step, 2));
}

void od_note_work(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	const struct od_step *step = task->step;

	if (!is_futex(call)) {
		*idleness_of(task) &=
			!step || !call->row || step->family == OD_CLOCK || od_is_weightless(step);
		return;
	}
	*idleness_of(task) |= waits_for_work(call->args[1], call->args[2]);
	if (step && call->args[1] == od_arg_of(step, 1)) {
		__u64 pair = pair_of(call->args[0]);
		__auto_type alias = &aliases->of[od_mix(0, pair) % od_count(aliases->of)];

		alias->pair = pair;
		alias->recorded = pair_of(od_arg_of(step, 0));
	}
}

bool od_comes_to_rest(const struct od_task *task)
{
	const struct od_call *call = &task->call;

	return is_futex(call) && waits_for_work(call->args[1], call->args[2]) &&
	       !*idleness_of(task);
}

bool od_may_be_same_futex(const struct od_task *task, const struct od_step *step)
{
	__u64 pair = pair_of(task->call.args[0]), recorded = pair_of(od_arg_of(step, 0));
	__auto_type alias = &aliases->of[od_mix(0, pair) % od_count(aliases->of)];

	return task->call.args[1] == od_arg_of(step, 1) &&
	       (pair == recorded || alias->pair != pair || alias->recorded == recorded);
}
