// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/fifos.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/objects/objects.h"

struct od_fifo {
	struct od_object *ends[2]; /* for reading and for writing */
	__u64 opens[2];
};

static struct od_object *new_end(struct od_inode *inode, int access)
{
	struct od_object *end = od_object_new(OD_OBJECT_PIPE);

	end->descriptor = (struct od_descriptor){ .open_flags = access,
						  .mode = od_inode_access(inode).mode,
						  .inode = end->identity };
	return end;
}

/* What nobody has read is lost when the last end closes. */
static struct od_fifo *fifo_of(struct od_inode *inode)
{
	struct od_fifo *fifo = inode->fifo = inode->fifo ?: od_new(struct od_fifo);

	if (!fifo->ends[0] || (!fifo->ends[0]->users && !fifo->ends[1]->users)) {
		fifo->ends[0] = new_end(inode, O_RDONLY);
		fifo->ends[1] = new_end(inode, O_WRONLY);
		fifo->ends[0]->peer = fifo->ends[1];
		fifo->ends[1]->peer = fifo->ends[0];
	}
	return fifo;
}

static bool has_met_other_end(struct od_task *task)
{
	return *(const __u64 *)task->wait.values[0] != task->wait.values[1];
}

static long await_other_end(struct od_task *task, struct od_fifo *fifo, bool writes)
{
	struct od_object *end = fifo->ends[writes];
	struct od_wait wait = { has_met_other_end, OD_NEVER, .outside = true,
				.what = "the other end of a FIFO",
				.values = { (__u64)&fifo->opens[!writes], fifo->opens[!writes] } };
	enum od_wake wake;

	end->users++;
	wake = od_wait_for(task, wait);
	end->users--;
	return wake == OD_WAKE_SIGNAL ? OD_RESTART : 0;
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
	int access = flags & O_ACCMODE;
	bool writes = access == O_WRONLY, is_alone;
	struct od_fifo *fifo = fifo_of(inode);
	struct od_object *end = fifo->ends[writes];

	is_alone = access != O_RDWR && !fifo->ends[!writes]->users;
	if (has_recorded_end(inode) || (is_alone && writes && inode->origin))
		od_guess("that nothing outside the change had the FIFO %s open",
			 od_node_path(inode->node));
	if (is_alone && writes && flags & O_NONBLOCK)
		return -ENXIO;
	end->shut = false;
	end->descriptor.open_flags = od_kept_flags(flags);
	/* It is its own writer, and so never reads the end. */
	if (access == O_RDWR)
		end->peer = end;
	fifo->opens[writes]++;
	fifo->opens[1] += access == O_RDWR;
	od_stir();
	*opened = end;
	return is_alone && !(flags & O_NONBLOCK) ? await_other_end(task, fifo, writes) : 0;
}
