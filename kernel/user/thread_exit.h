/* SPDX-License-Identifier: MIT */
/*
 * What the kernel writes to a thread's memory as it ends. The kernel would do so at no sync
 * point, so the engine does it first, while the thread still owns that memory.
 */
#ifndef OD_THREAD_EXIT_H
#define OD_THREAD_EXIT_H

#include "kernel/user/sys.h"

struct od_exit_cleanup {
	__u64 clear_tid; /* from set_tid_address or clone */
	__u64 robust_list;
};

/* Marks the robust locks of @tid as abandoned, and calls @wake for each that has waiters. */
void od_abandon_locks(const struct od_exit_cleanup *exit_cleanup, __u32 tid,
		      void (*wake)(__u64 address));

void od_clear_tid(const struct od_exit_cleanup *exit_cleanup, void (*wake)(__u64 address));

#endif
