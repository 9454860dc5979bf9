// SPDX-License-Identifier: MIT
/*
 * A checkpoint is a frozen fork of each process, and a copy of the stores.
 *
 * Restoring one ends the running processes, puts the stores back, and thaws it. No timeline owns
 * any real descriptor, so those need not go back.
 */
#include "kernel/user/debug/debug.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/checkpoint/forks.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/errands.h"

_Static_assert(OD_MAX_CHECKPOINTS <= OD_FROZEN_SLOTS, "each checkpoint takes a slot");

static int *stores; /* by slot */

void od_checkpoint_setup(void)
{
	stores = od_session_memory(OD_FROZEN_SLOTS * sizeof(*stores));
}

static __u64 size_of(int file)
{
	return od_max(od_sys(lseek, file, 0, SEEK_END), 0);
}

long od_save_checkpoint(__u64 slot)
{
	long bytes = od_freeze(slot);

	if (bytes <= 0)
		return bytes;
	stores[slot] = od_save_stores();
	if (stores[slot] >= 0)
		return bytes + size_of(stores[slot]);
	od_drop_frozen(slot);
	return -ENOMEM;
}

long od_restore_checkpoint(__u64 slot)
{
	if (!od_is_frozen(slot))
		return -ENOENT;
	od_quit_elsewhere();
	od_restore_stores(stores[slot]);
	od_thaw(slot);
	return od_sys(exit_group, 0);
}

long od_drop_checkpoint(__u64 slot)
{
	if (!od_is_frozen(slot))
		return -ENOENT;
	od_drop_frozen(slot);
	od_sys(close, stores[slot]);
	return 0;
}

long od_weigh_checkpoint(__u64 slot)
{
	return od_is_frozen(slot) ? (long)(od_weigh_frozen(slot) + size_of(stores[slot])) : -ENOENT;
}
