// SPDX-License-Identifier: MIT
/* Stops code that reaches no sync point while others wait. */
#include "kernel/core/interrupt.h"
#include "kernel/user/record/rest.h"
#include "kernel/user/record/turns.h"
#include "kernel/user/record/writes.h"
#include "kernel/user/snapshot.h"

/* Stops may take this much beyond their share, so that one large stop delays no later one. */
#define CREDIT (100 * OD_MILLISECOND)

/* The whole program waits, so code gets only this long to reach a sync point. */
#define SUMMONS_PATIENCE (2 * OD_MILLISECOND)

/* When the stops so far will have taken no more than their share of the time. */
static __u64 paid_at;

/* Under chaos, the task that waits has chosen the moment. In parallel, a stop logs no memory. */
bool od_is_stop_due(__u64 stretch)
{
	if (od_parallel() || (od_is_summoned() && stretch >= SUMMONS_PATIENCE))
		return true;
	return (od_chaos() || stretch >= OD_MIN_STRETCH) &&
	       paid_at <= od_read_clock(CLOCK_MONOTONIC) + OD_STOP_SHARE * CREDIT;
}

static void log_pages(struct od_draft *draft)
{
	if (od_task()->has_token)
		od_space.group->beats++;
	od_log(od_task(), draft, 0);
}

static void stop(struct od_task *task)
{
	__u64 start = od_read_clock(CLOCK_THREAD_CPUTIME_ID);
	struct od_fpu fpu;

	if (od_logging(task) && !od_parallel())
		od_snapshot_memory(task->has_token, od_begin_baseline(task), log_pages);
	paid_at = od_max(paid_at, od_now()) +
		  OD_STOP_SHARE * (od_read_clock(CLOCK_THREAD_CPUTIME_ID) - start);
	od_snapshot_registers(&task->draft, &fpu);
	task->time = od_now();
	od_close_shared(task);
	od_commit(task);
}

void od_on_stop(struct od_cpu *cpu)
{
	struct od_task *task = (struct od_task *)cpu;

	if (task->inbox.summoned) {
		task->inbox.summoned = false;
		return od_rest(task, OD_IN_CODE);
	}
	task->syncs++;
	task->wait_mask = NULL;
	od_scratch_reset(&task->scratch);
	/* A process that is about to die needs no state, unless it shares some. */
	if (!task->inbox.full || task->has_token ||
	    od_signal_effect(task->handling.actions, task->inbox.signal.si_signo) != OD_KILLS)
		stop(task);
	od_deliver(task, OD_SIGNAL_AFTER, false);
	if (od_is_summoned())
		od_rest(task, OD_IN_CODE);
}
