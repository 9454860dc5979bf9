// SPDX-License-Identifier: MIT
/* The ranges that the program keeps from its own forks. A checkpoint needs them. */
#include "kernel/user/replay/frozen.h"

#define MAX_ADVICE 1024

static struct advice {
	__u64 start, end;
	int kind;
} advice[MAX_ADVICE];
static __u32 advice_count;
static bool overflowed;

void od_forget_advice(void)
{
	advice_count = 0;
	overflowed = false;
}

static void add_advice(struct advice more)
{
	if (more.start >= more.end)
		return;
	overflowed |= advice_count == MAX_ADVICE;
	if (!overflowed)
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

static void follow_mremap(const struct od_call *call)
{
	__u64 old = call->args[0], start = call->result, end = od_page_up(start + call->args[2]);
	bool unforked = false, wiped = false;

	for (__u32 i = 0; i < advice_count; i++)
		if (advice[i].start <= old && old < advice[i].end)
			*(advice[i].kind == MADV_DONTFORK ? &unforked : &wiped) = true;
	if (!(call->args[3] & MREMAP_DONTUNMAP))
		remove_advice(old, od_page_up(old + call->args[1]), 0);
	remove_advice(start, end, 0);
	if (unforked)
		add_advice((struct advice){ start, end, MADV_DONTFORK });
	if (wiped)
		add_advice((struct advice){ start, end, MADV_WIPEONFORK });
}

/* Each kind's opposite has the next number. */
void od_follow_advice(const struct od_call *call)
{
	__u64 start = call->number == __NR_mmap ? (__u64)call->result : call->args[0];
	__u64 end = od_page_up(start + call->args[1]);
	int kind = call->args[2] & ~1;

	if (overflowed)
		return;
	if (call->number == __NR_mremap)
		follow_mremap(call);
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
