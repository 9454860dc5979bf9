// SPDX-License-Identifier: MIT
/*
 * A checkpoint is forks, and a copy of the files that they share. Unless those are declared, it
 * also copies the shared mappings that have no file, and has a keeper for the descriptors.
 */
#include "kernel/user/replay/checkpoint/checkpoint.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/assert.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/checkpoint/files.h"
#include "kernel/user/replay/checkpoint/forks.h"
#include "kernel/user/replay/sched/errands.h"
#include "kernel/user/replay/world/memory/shared.h"

#include <linux/wait.h>

static struct checkpoint {
	struct od_forks forks;
	struct od_copies copies; /* with a keeper, only that has their file open */
} * slots;

void od_checkpoint_setup(void)
{
	slots = od_session_memory(OD_CHECKPOINT_SLOTS * sizeof(*slots));
	od_forks_setup();
	od_files_setup();
}

static struct od_directive receive_directive(void)
{
	struct od_directive directive;

	if (od_sys(read, OD_FD_CONTROL, &directive, sizeof(directive)) != sizeof(directive) ||
	    directive.slot >= OD_CHECKPOINT_SLOTS)
		od_sys(exit_group, 1);
	return directive;
}

static void answer(struct od_obeyed obeyed)
{
	od_send_message(OD_MSG_OBEYED, 0, &obeyed, sizeof(obeyed));
}

/* As od_save_forks. */
static long save_memory(struct od_forks *forks, __u64 room)
{
	long bytes;

	if (od_files_are_declared())
		return od_save_forks(forks);
	bytes = od_copy_shared(room) ? od_save_forks(forks) : -EFBIG;
	if (!bytes)
		od_put_shared_back();
	od_discard_shared();
	return bytes;
}

static int save_files(struct checkpoint *checkpoint, __u64 room)
{
	int error = od_save_files(&checkpoint->copies, room);

	if (error || od_files_are_declared())
		return error;
	error = od_add_keeper(&checkpoint->forks) ? 0 : -ENOMEM;
	od_sys(close, checkpoint->copies.fd);
	return error;
}

static struct od_obeyed save(struct checkpoint *checkpoint, __u64 room)
{
	long bytes;
	int error;

	od_assert(!checkpoint->forks.processes);
	bytes = save_memory(&checkpoint->forks, room);
	if (bytes <= 0)
		return (struct od_obeyed){ .error = -bytes };
	error = save_files(checkpoint, room);
	if (!error)
		return (struct od_obeyed){ .size = bytes + checkpoint->copies.size,
					   .keeper = checkpoint->forks.keeper };
	od_drop_forks(&checkpoint->forks);
	return (struct od_obeyed){ .error = -error };
}

/* Takes over the keeper's descriptors, all of which are below @limit. */
static bool recall_descriptors(__u32 keeper, int limit)
{
	long lowest, source, copy = 0;

	od_sys(close_range, OD_FIRST_REAL_FD, ~0u, 0);
	lowest = od_sys(pidfd_open, keeper, 0);
	source = od_sys(fcntl, lowest, F_DUPFD, limit);
	od_sys(close, lowest);
	if (source < 0)
		return false;
	for (int fd = OD_FIRST_REAL_FD; fd < limit && (copy >= 0 || copy == -EBADF); fd++) {
		copy = od_sys(pidfd_getfd, source, fd, 0);
		if (copy < 0 || copy == fd)
			continue;
		od_sys(dup2, copy, fd);
		od_sys(close, copy);
	}
	od_sys(close, source);
	return copy >= 0 || copy == -EBADF;
}

/* No process of the program's may run any more. The restored ones answer. */
static void restore(struct checkpoint *checkpoint)
{
	__u32 keeper = checkpoint->forks.keeper;

	od_assert(checkpoint->forks.processes);
	if (keeper && !recall_descriptors(keeper, checkpoint->copies.limit))
		od_end(OD_END_FAILED, "a checkpoint's descriptors cannot go back");
	/* With half an arena, there is no saying why. */
	if (!od_restore_files(&checkpoint->copies))
		od_sys(exit_group, 1);
	if (keeper)
		od_sys(close, checkpoint->copies.fd);
	od_restore_forks(&checkpoint->forks);
}

static void drop(struct checkpoint *checkpoint)
{
	if (!checkpoint->forks.processes)
		return;
	if (!checkpoint->forks.keeper)
		od_sys(close, checkpoint->copies.fd);
	od_drop_forks(&checkpoint->forks);
}

static __u64 weigh(struct checkpoint *checkpoint)
{
	od_assert(checkpoint->forks.processes);
	return od_weigh_forks(&checkpoint->forks) + checkpoint->copies.size;
}

void od_obey(enum od_directive_type type)
{
	struct od_directive directive = receive_directive();
	struct checkpoint *checkpoint = &slots[directive.slot];

	switch (type) {
	case OD_DO_SAVE:
		return answer(save(checkpoint, directive.room));
	case OD_DO_DROP:
		return drop(checkpoint);
	case OD_DO_WEIGH:
		return answer((struct od_obeyed){ .size = weigh(checkpoint) });
	case OD_DO_RESTORE:
		od_quit_elsewhere();
		restore(checkpoint);
		od_sys(exit_group, 0);
		break;
	case OD_DO_HALT:
		od_sys(exit_group, OD_HALTED >> 8);
	}
}

void od_await_resumption(void)
{
	__u32 type, slot;
	int spool;

	/* As the first process of its namespace, this one is spared. */
	od_sys(kill, 0, SIGKILL);
	while (od_sys(wait4, 0, NULL, __WALL) > 0)
		;
	answer((struct od_obeyed){ 0 });
	while ((type = od_receive_reply(&spool).value) == OD_DO_DROP || type == OD_DO_WEIGH)
		od_obey(type);
	slot = receive_directive().slot;
	if (od_sys(dup2, spool, OD_FD_SPOOL) < 0)
		od_end(OD_END_FAILED, "a restored run has no spool");
	restore(&slots[slot]);
}
