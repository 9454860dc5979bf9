// SPDX-License-Identifier: MIT
#include "kernel/user/record/task.h"

/* Most holders let go within a few microseconds, which is less than a sleep costs. */
#define SPINS 300
/* With no turns, threads outnumber processors, and another has a use for this one. */
#define PARALLEL_SPINS 40
#define YIELDS 8

/* A yield to code that computes lasts for the kernel's whole time slice. */
static bool take_soon(struct od_lock *lock, __u32 tid, __u64 deadline)
{
	int most = od_parallel() ? PARALLEL_SPINS : SPINS;

	for (int yields = 0; yields <= YIELDS && od_now() < deadline; yields++) {
		/* A holder that waits for this processor cannot let go while we spin. */
		int spins = od_load(&lock->processor) == od_processor() ? 0 : most;

		do {
			if (!od_lock_holder(lock) && od_lock_try(lock, tid))
				return true;
			__builtin_ia32_pause();
		} while (spins--);
		od_sys(sched_yield);
	}
	return false;
}

bool od_lock_wait(struct od_lock *lock, __u32 tid, __u64 nanoseconds)
{
	__u64 deadline = od_now() + nanoseconds;

	/* Chaos needs short waits to end on time. */
	if (!od_chaos() && take_soon(lock, tid, deadline))
		return true;
	for (;;) {
		__u32 word = od_load(&lock->word), holder = word & FUTEX_TID_MASK;
		__u64 now;

		/* Others may be asleep too, so whoever has slept keeps the flag. */
		if (!od_swap_if(&lock->word, word, (holder ?: tid) | FUTEX_WAITERS))
			continue;
		if (!holder)
			return true;
		now = od_now();
		if (now >= deadline)
			return false;
		od_futex_wait(&lock->word, word | FUTEX_WAITERS, deadline - now);
	}
}

bool od_lock_steal(struct od_lock *lock, __u32 holder, __u32 tid)
{
	return holder && od_swap_if(&lock->word, holder | FUTEX_WAITERS, tid | FUTEX_WAITERS);
}

void od_unlock_quietly(struct od_lock *lock, __u32 tid)
{
	if (!od_swap_if(&lock->word, tid, 0))
		od_swap_if(&lock->word, tid | FUTEX_WAITERS, FUTEX_WAITERS);
}

void od_lock_wake(struct od_lock *lock)
{
	if (od_lock_has_sleepers(lock) && od_swap_if(&lock->word, FUTEX_WAITERS, 0))
		od_futex_wake(&lock->word, 1);
}

void od_unlock(struct od_lock *lock, __u32 tid)
{
	od_unlock_quietly(lock, tid);
	od_lock_wake(lock);
}
