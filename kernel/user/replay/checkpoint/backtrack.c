// SPDX-License-Identifier: MIT
/*
 * The replayer's half of the search's checkpoints. The explorer saves and restores the contents of
 * files, the arena and the control block among them. What is left is processes and descriptors.
 *
 * A checkpoint's descriptors stay open in its keeper, a process with a table of its own.
 */
#include "kernel/user/replay/checkpoint/backtrack.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/checkpoint/forks.h"
#include "kernel/user/replay/world/memory/shared.h"

#include <linux/wait.h>

#define FIRST_REAL_FD (OD_FD_DRAIN + 1)

static __u32 *keepers; /* futexes, by slot: their process ids, or 0 */

void od_backtrack_setup(void)
{
	keepers = od_session_memory(OD_FROZEN_SLOTS * sizeof(*keepers));
}

static struct od_directive hear_directive(void)
{
	struct od_directive directive;

	if (od_sys(read, OD_FD_CONTROL, &directive, sizeof(directive)) != sizeof(directive) ||
	    directive.slot >= OD_FROZEN_SLOTS)
		od_sys(exit_group, 1);
	return directive;
}

static void __attribute__((noreturn)) keep(__u32 *keeper, __u64 bytes)
{
	__u32 pid = od_sys(getpid);

	od_sys(setpgid, 0, 0);
	od_store(keeper, pid);
	od_send_message(OD_MSG_FROZEN, bytes, &pid, sizeof(pid));
	while (od_load(keeper) == pid)
		od_sys(futex, keeper, FUTEX_WAIT, pid);
	for (;;)
		od_sys(exit_group, 0);
}

static void drop(__u64 slot)
{
	if (od_is_frozen(slot))
		od_drop_frozen(slot);
	od_store(&keepers[slot], 0);
	od_futex_wake(&keepers[slot], 1);
}

static void freeze(struct od_directive directive)
{
	long bytes = od_copy_shared(directive.amount) ? od_freeze(directive.slot) : -ENOMEM, pid;

	if (!bytes)
		od_put_shared_back();
	od_discard_shared();
	if (!bytes)
		return od_send_message(OD_MSG_THAWED, 0, NULL, 0);
	pid = bytes < 0 ? bytes : od_sys(clone, CLONE_PARENT | SIGCHLD);
	if (!pid)
		keep(&keepers[directive.slot], bytes);
	if (pid > 0)
		return;
	drop(directive.slot);
	od_send_message(OD_MSG_FROZEN, 0, NULL, 0);
}

void od_obey(enum od_directive_type type)
{
	struct od_directive directive = hear_directive();

	if (type == OD_DO_FREEZE)
		freeze(directive);
	else if (type == OD_DO_DROP)
		drop(directive.slot);
	else
		od_sys(exit_group, OD_HALTED >> 8);
}

/* Takes over the keeper's descriptors, all of which are below @limit. */
static bool recall_descriptors(__u32 keeper, int limit)
{
	long lowest, source, copy = 0;

	od_sys(close_range, FIRST_REAL_FD, ~0u, 0);
	lowest = od_sys(pidfd_open, keeper, 0);
	source = od_sys(fcntl, lowest, F_DUPFD, limit);
	od_sys(close, lowest);
	if (source < 0)
		return false;
	for (int fd = FIRST_REAL_FD; fd < limit && (copy >= 0 || copy == -EBADF); fd++) {
		copy = od_sys(pidfd_getfd, source, fd, 0);
		if (copy < 0 || copy == fd)
			continue;
		od_sys(dup2, copy, fd);
		od_sys(close, copy);
	}
	od_sys(close, source);
	return copy >= 0 || copy == -EBADF;
}

void od_await_resumption(void)
{
	struct od_directive directive;
	int spool;

	/* As the first process of its namespace, this one is spared. */
	od_sys(kill, 0, SIGKILL);
	while (od_sys(wait4, 0, NULL, __WALL) > 0)
		;
	od_send_message(OD_MSG_IDLE, 0, NULL, 0);
	while (od_receive_reply(&spool).value == OD_DO_DROP)
		drop(hear_directive().slot);
	directive = hear_directive();
	if (!od_is_frozen(directive.slot) || od_sys(dup2, spool, OD_FD_SPOOL) < 0 ||
	    !recall_descriptors(keepers[directive.slot], directive.amount))
		od_end(OD_END_FAILED, "a checkpoint's descriptors cannot go back");
	od_thaw(directive.slot);
}
