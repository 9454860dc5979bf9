// SPDX-License-Identifier: MIT
#include "kernel/user/loans.h"
#include "kernel/user/sys.h"

/* A claim that takes longer is blocked, and the kernel chose its number before that. */
#define CLAIM_PATIENCE (20 * OD_MILLISECOND)
/* A loan that takes longer was probably made by a vfork child that has been killed. */
#define LOAN_PATIENCE OD_SECOND
#define NAP (20 * OD_MICROSECOND)

/* Each has a count in its low half, and a generation above. Only the latest one's are counted. */
static __u64 loans, claims;

static __u32 join(__u64 *group)
{
	return od_add(group, 1) >> 32;
}

static void leave(__u64 *group, __u32 generation)
{
	__u64 seen;

	do
		seen = od_load(group);
	while (seen >> 32 == generation && !od_swap_if(group, seen, seen - 1));
}

static bool is_empty(const __u64 *group)
{
	return !(__u32)__atomic_load_n(group, __ATOMIC_SEQ_CST);
}

static void write_off(__u64 *group)
{
	__u64 seen;

	do
		seen = od_load(group);
	while (!od_swap_if(group, seen, ((seen >> 32) + 1) << 32));
}

static void await_empty(__u64 *group, __u64 patience)
{
	struct timespec nap = od_timespec(NAP);

	for (__u64 deadline = 0; !is_empty(group); od_sys(nanosleep, &nap)) {
		__u64 now = od_read_clock(CLOCK_MONOTONIC);

		deadline = deadline ?: now + patience;
		if (now > deadline)
			return write_off(group);
	}
}

__u32 od_loan_begin(void)
{
	__u32 loan = join(&loans);

	await_empty(&claims, CLAIM_PATIENCE);
	return loan;
}

void od_loan_end(__u32 loan)
{
	leave(&loans, loan);
}

__u32 od_claim_begin(void)
{
	for (;;) {
		__u32 claim = join(&claims);

		if (is_empty(&loans))
			return claim;
		leave(&claims, claim);
		await_empty(&loans, LOAN_PATIENCE);
	}
}

void od_claim_end(__u32 claim)
{
	leave(&claims, claim);
}

void od_forget_loans(void)
{
	write_off(&loans);
	write_off(&claims);
}
