/* SPDX-License-Identifier: MIT */
/*
 * A lock between tasks that names its holder, so that a waiter can hurry it along, or find that
 * it has died. The serial numbers of a resource are taken under one.
 */
#ifndef OD_LOCK_H
#define OD_LOCK_H

#include "kernel/user/sys.h"

struct od_lock {
	__u32 word; /* the holder's thread id, and FUTEX_WAITERS */
	__u32 pid; /* the holder's process */
	__u32 wanted; /* someone has waited for a whole time slice */
	__u32 beats; /* rises while the holder shows signs of life */
	__u32 last; /* the task whose code ran under it last */
	__u32 forward; /* 1 + the group that this one has joined, or 0 */
	__u32 processor; /* where the holder took it */
	__u32 heir; /* the thread id of the waiter that is to have it next, or 0 */
	__u32 waiters; /* also those that were woken, and have no processor yet */
	__u64 heir_since;
	__u64 serial;
	__u64 time; /* of the last event of @last */
} __attribute__((aligned(64)));

static inline __u32 od_lock_holder(struct od_lock *lock)
{
	return od_load(&lock->word) & FUTEX_TID_MASK;
}

static inline bool od_lock_try(struct od_lock *lock, __u32 tid)
{
	__u32 sleepers = od_load(&lock->word) & FUTEX_WAITERS;

	return od_swap_if(&lock->word, sleepers, sleepers | tid);
}

/* Returns false if it is still another's after @nanoseconds. */
bool od_lock_wait(struct od_lock *lock, __u32 tid, __u64 nanoseconds);

/* Takes it from @holder, unless that has let go. */
bool od_lock_steal(struct od_lock *lock, __u32 holder, __u32 tid);

/* Does nothing if the lock was stolen. */
void od_unlock(struct od_lock *lock, __u32 tid);

/* The two halves of that. Whoever takes the lock in between has the sleepers to wake instead. */
void od_unlock_quietly(struct od_lock *lock, __u32 tid);
void od_lock_wake(struct od_lock *lock);

static inline bool od_lock_has_sleepers(struct od_lock *lock)
{
	return od_load(&lock->word) & FUTEX_WAITERS;
}

#endif
