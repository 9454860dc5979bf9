// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/fifos.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/io/pipes.h"
#include "kernel/user/replay/world/objects/objects.h"

struct od_fifo {
	struct od_pipe *pipe; /* NULL while nobody has it open, so what was not read is lost */
	__u64 opens[2]; /* for reading and for writing */
};

static bool has_met_other_end(struct od_task *task)
{
	return *(const __u64 *)task->wait.values[0] != task->wait.values[1];
}

/* The task holds the end meanwhile, so that it is closed if the task is killed. */
static long await_other_end(struct od_task *task, struct od_object *end, const __u64 *opens)
{
	struct od_wait wait = { has_met_other_end, OD_NEVER, .outside = true,
				.what = "the other end of a FIFO",
				.values = { (__u64)opens, *opens } };

	task->held[0] = end;
	end->users++;
	return od_wait_for(task, wait) == OD_WAKE_SIGNAL ? OD_RESTART : 0;
}

/* Such an end gives and takes the recorded bytes. */
static bool has_recorded_end(const struct od_inode *inode)
{
	const struct od_step *step = od_step_at(inode->opened);
	const struct od_object *end = step ? od_live_object(od_step_links(step)->object) : NULL;

	return end && end->users;
}

long od_open_fifo(struct od_task *task, struct od_inode *inode, int flags,
		  struct od_object **opened)
{
	struct od_fifo *fifo = inode->fifo = inode->fifo ?: od_new(struct od_fifo);
	int access = flags & O_ACCMODE;
	bool writes = access == O_WRONLY;
	bool is_alone = access != O_RDWR && !od_count_pipe_ends(fifo->pipe, !writes);
	struct od_object *end;

	if (has_recorded_end(inode) || (is_alone && writes && inode->origin))
		od_guess("that nothing outside the change had the FIFO %s open",
			 od_node_path(inode->node));
	if (is_alone && writes && flags & O_NONBLOCK)
		return -ENXIO;
	end = *opened = od_object_new(OD_OBJECT_PIPE);
	end->descriptor = (struct od_descriptor){ .open_flags = od_kept_flags(flags),
						  .mode = od_inode_access(inode).mode,
						  .inode = (__u64)fifo & ~0u };
	od_open_pipe_end(end, &fifo->pipe, true);
	fifo->opens[writes]++;
	fifo->opens[1] += access == O_RDWR;
	od_stir();
	return is_alone && !(flags & O_NONBLOCK) ? await_other_end(task, end, &fifo->opens[!writes])
						 : 0;
}
