// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/memory/protect.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/world/memory/advice.h"
#include "kernel/user/replay/world/memory/guards.h"

static long recorded_error(const struct od_task *task)
{
	return task->step && od_failed(od_result_of(task->step)) ? od_result_of(task->step) : 0;
}

static bool is_as_recorded(const struct od_task *task)
{
	return task->step && task->call.args[0] == od_arg_of(task->step, 0);
}

long od_protect(struct od_task *task)
{
	const __u64 *args = task->call.args;
	struct od_reach reach = od_maps_reach(args[0], args[1], args[2]);
	const struct od_mapping *first = od_maps_find(args[0]);
	long recorded = recorded_error(task), error = 0;
	int protection = args[2];

	/* The cause lies elsewhere, such as in a limit or a mount's options. */
	if (recorded && recorded != reach.error &&
	    (!od_mutated() || (recorded != -ENOMEM && is_as_recorded(task))))
		return recorded;
	if (!reach.error || (!recorded && !od_mutated()) || reach.error == -EINVAL)
		reach.end = args[0] + args[1];
	else
		error = reach.error;
	/* To the kernel here, the stack is a plain mapping. */
	if (first && first->kind == OD_MAPPING_STACK)
		protection &= ~PROT_GROWSDOWN;
	return od_sys(mprotect, reach.start, reach.end - reach.start, protection) ?: error;
}

/* The first address whose mapping does not take @advice, or @end. */
static __u64 first_refusal(__u64 start, __u64 end, int advice)
{
	const __u32 files = 1 << OD_MAPPING_FILE | 1 << OD_MAPPING_VIEW;

	if (advice == MADV_FREE || advice == MADV_WIPEONFORK)
		end = od_maps_first_of(start, end, OD_NOT_ANONYMOUS);
	if (advice == MADV_REMOVE)
		end = od_maps_first_of(start, end, ~OD_NOT_ANONYMOUS | files);
	if (advice == MADV_FREE || advice == MADV_REMOVE || advice == MADV_DONTNEED ||
	    advice == MADV_GUARD_INSTALL)
		end = od_first_locked(start, end);
	return end;
}

static bool changes_nothing_seen(int advice)
{
	switch (advice) {
	case MADV_NORMAL ... MADV_WILLNEED:
	case MADV_MERGEABLE ... MADV_DODUMP:
	case MADV_COLD ... MADV_POPULATE_WRITE:
	case MADV_COLLAPSE:
		return true;
	}
	return false;
}

/* Replay locks no memory, and an older kernel may lack the recorded one's advice. */
static long carry_out(__u64 start, __u64 end, int advice)
{
	if (advice == MADV_GUARD_INSTALL)
		return od_install_guards(start, end);
	if (advice == MADV_GUARD_REMOVE)
		return od_remove_guards(start, end);
	if (advice == MADV_FREE || advice == MADV_DONTNEED_LOCKED)
		advice = MADV_DONTNEED;
	return od_sys(madvise, start, end - start, advice);
}

static long give(__u64 start, __u64 end, int advice)
{
	long error = carry_out(start, end, advice);

	/* A hole fails the call, but only at its end. */
	if (!error || error == -ENOMEM)
		od_note_advice(start, end, advice);
	return error;
}

long od_advise(struct od_task *task)
{
	const __u64 *args = task->call.args;
	__u64 start = args[0], end = od_page_up(start + args[1]), stop;
	long recorded = recorded_error(task), hole = od_maps_reach(start, args[1], 0).error;
	int advice = args[2];

	if (changes_nothing_seen(advice))
		return task->step ? recorded : hole;
	if (hole == -EINVAL || end < start)
		return recorded ?: -EINVAL;
	stop = !recorded && is_as_recorded(task) ? end : first_refusal(start, end, advice);
	if (stop < end && (recorded != -ENOMEM || !is_as_recorded(task))) {
		give(start, stop, advice);
		return recorded ?: -EINVAL;
	}
	if (recorded && (recorded != -ENOMEM || (!hole && !od_mutated())))
		return recorded;
	return give(start, end, advice);
}
