// SPDX-License-Identifier: MIT
#include "kernel/user/thread_exit.h"

static void abandon(__u64 address, __u32 tid, void (*wake)(__u64 address))
{
	__u32 word;

	if (od_peek(&word, address, sizeof(word)) || (word & FUTEX_TID_MASK) != tid)
		return;
	word = (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED;
	if (!od_poke(address, &word, sizeof(word)) && word & FUTEX_WAITERS)
		wake(address);
}

void od_abandon_locks(const struct od_exit_cleanup *exit_cleanup, __u32 tid,
		      void (*wake)(__u64 address))
{
	struct robust_list_head head;
	__u64 entry;

	if (!exit_cleanup->robust_list || od_peek(&head, exit_cleanup->robust_list, sizeof(head)))
		return;
	/* The low bit of each pointer marks a lock that inherits priority. */
	entry = (__u64)head.list.next & ~1ul;
	for (int i = 0; i < ROBUST_LIST_LIMIT && entry != exit_cleanup->robust_list; i++) {
		abandon(entry + head.futex_offset, tid, wake);
		if (od_peek(&entry, entry, sizeof(entry)))
			return;
		entry &= ~1ul;
	}
	if (head.list_op_pending)
		abandon(((__u64)head.list_op_pending & ~1ul) + head.futex_offset, tid, wake);
}

void od_clear_tid(const struct od_exit_cleanup *exit_cleanup, void (*wake)(__u64 address))
{
	static const __u32 zero;

	if (exit_cleanup->clear_tid && !od_poke(exit_cleanup->clear_tid, &zero, sizeof(zero)))
		wake(exit_cleanup->clear_tid);
}
