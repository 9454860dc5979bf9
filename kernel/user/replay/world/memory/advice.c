// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/memory/advice.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/world/memory/guards.h"

#define MAX_ADVICE 1024
#define LOCKED (-1) /* a kind, beside madvise's */

static struct advice {
	__u64 start, end;
	int kind;
} advice[MAX_ADVICE];
static __u32 advice_count;
static bool overflowed, locks_new;

void od_forget_advice(void)
{
	advice_count = 0;
	overflowed = locks_new = false;
}

static void add_advice(struct advice more)
{
	/* Locks must not crowd out what a checkpoint cannot do without. */
	if (more.start >= more.end || (more.kind == LOCKED && advice_count >= MAX_ADVICE / 2))
		return;
	overflowed |= advice_count == MAX_ADVICE;
	if (!overflowed)
		advice[advice_count++] = more;
}

/* A @kind of 0 is any. */
static void remove_advice(__u64 start, __u64 end, int kind)
{
	for (__u32 i = start < end ? advice_count : 0; i--;) {
		struct advice old = advice[i];

		if (old.end <= start || old.start >= end || (kind && kind != old.kind))
			continue;
		advice[i] = advice[--advice_count];
		add_advice((struct advice){ old.start, start, old.kind });
		add_advice((struct advice){ end, old.end, old.kind });
	}
}

static void follow_mremap(const struct od_call *call)
{
	__u64 old = call->args[0], old_size = od_page_up(call->args[1]);
	__u64 new = call->result, size = od_page_up(call->args[2]), kept = od_min(old_size, size);
	__u64 last = old + od_max(kept, OD_PAGE);

	if (new != old)
		remove_advice(new, new + size, 0);
	for (__u32 i = advice_count; i--;) {
		struct advice from = advice[i];
		__u64 start = new == old ? kept : od_max(from.start, old) - old;

		if (from.start < last && from.end > old)
			add_advice((struct advice){
				new + start, new + (from.end >= last ? size : from.end - old),
				from.kind });
	}
	remove_advice(new == old ? old + kept : old, old + old_size,
		      call->args[3] & MREMAP_DONTUNMAP ? LOCKED : 0);
}

void od_follow_advice(const struct od_call *call)
{
	__u64 start = call->number == __NR_mmap ? (__u64)call->result : call->args[0];
	__u64 end = od_page_up(start + call->args[1]);

	if (overflowed)
		return;
	if (call->number == __NR_mremap)
		follow_mremap(call);
	if (call->number == __NR_mmap || call->number == __NR_munmap)
		remove_advice(start, end, 0);
	if (call->number == __NR_mmap && (locks_new || call->args[3] & MAP_LOCKED))
		add_advice((struct advice){ start, end, LOCKED });
}

/* Leaves the holes out, since a mapping may grow into one. */
static void add_where_mapped(__u64 start, __u64 end, int kind)
{
	const struct od_mapping *mapping;

	while (start < end && (mapping = od_maps_overlap(start, end))) {
		start = od_max(start, mapping->start);
		add_advice(
			(struct advice){ start, od_maps_reach(start, end - start, 0).end, kind });
		start = od_maps_reach(start, end - start, 0).end;
	}
}

/* Each kind's opposite has the next number. */
void od_note_advice(__u64 start, __u64 end, int kind)
{
	if (overflowed || ((kind & ~1) != MADV_DONTFORK && (kind & ~1) != MADV_WIPEONFORK))
		return;
	remove_advice(start, end, kind & ~1);
	if (!(kind & 1))
		add_where_mapped(start, end, kind);
}

static void follow_lock_of_all(__u64 flags)
{
	locks_new = flags & MCL_FUTURE;
	if (flags & MCL_CURRENT || !flags)
		remove_advice(0, OD_USER_END, LOCKED);
	if (flags & MCL_CURRENT)
		add_where_mapped(0, OD_USER_END, LOCKED);
}

void od_follow_locks(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	long error = task->step ? od_result_of(task->step) : 0;
	bool locks = call->number == __NR_mlock || call->number == __NR_mlock2;
	__u64 start = od_page_down(call->args[0]);
	struct od_reach reach;

	if (!error && (call->number == __NR_mlockall || call->number == __NR_munlockall))
		follow_lock_of_all(call->number == __NR_mlockall ? call->args[0] : 0);
	if (!locks && call->number != __NR_munlock)
		return;
	/* It stops at a hole. It also fails, having locked all, if it cannot bring a page in. */
	reach = od_maps_reach(start, call->args[0] + call->args[1] - start, 0);
	if ((error && error != -ENOMEM) || reach.end == start)
		return;
	remove_advice(start, reach.end, LOCKED);
	if (locks)
		add_advice((struct advice){ start, reach.end, LOCKED });
}

__u64 od_first_locked(__u64 start, __u64 end)
{
	for (__u32 i = 0; i < advice_count; i++)
		if (advice[i].kind == LOCKED && advice[i].end > start)
			end = od_min(end, od_max(advice[i].start, start));
	return end;
}

void od_follow_fork(void)
{
	locks_new = false;
	remove_advice(0, OD_USER_END, LOCKED);
	for (__u32 i = 0; !overflowed && i < advice_count;) {
		struct advice gone = advice[i++];

		if (gone.kind == MADV_WIPEONFORK)
			od_remove_guards(gone.start, gone.end);
		if (gone.kind != MADV_DONTFORK)
			continue;
		od_maps_remove(gone.start, gone.end);
		remove_advice(gone.start, gone.end, 0);
		i = 0;
	}
}

static void give_advice(bool opposite)
{
	for (__u32 i = 0; i < advice_count; i++)
		if (advice[i].kind != LOCKED)
			od_sys(madvise, advice[i].start, advice[i].end - advice[i].start,
			       advice[i].kind + opposite);
}

bool od_suspend_advice(void)
{
	if (!overflowed)
		give_advice(true);
	return !overflowed;
}

void od_resume_advice(void)
{
	give_advice(false);
}
