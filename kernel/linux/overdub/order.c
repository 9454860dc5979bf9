// SPDX-License-Identifier: GPL-2.0
/* The partial order of the calls that change one file, pipe or directory entry. */
#include <linux/fs.h>
#include <linux/net.h>

#include "calls.h"
#include "kernel/core/hash.h"
#include "recording.h"

/* A writer that holds a turnstile for longer is blocked, and its place in the order is taken. */
#define PATIENCE msecs_to_jiffies(50)
#define TURNSTILES ARRAY_SIZE(((struct od_recording *)0)->turnstiles)

/* Names take the odd turnstiles, and files the even ones. */
static u64 name_resource(const char *path)
{
	const char *name = kbasename(path);

	return OD_RESOURCE(OD_RESOURCE_NAME, (od_crc(0, name, strlen(name)) | 1) % TURNSTILES);
}

static u64 file_resource(int fd)
{
	CLASS(fd, held)(fd);
	struct socket *socket;
	struct inode *inode;

	if (fd_empty(held))
		return 0;
	/* What goes to the network needs no order among tasks. */
	socket = sock_from_file(fd_file(held));
	if (socket && READ_ONCE(socket->ops)->family != AF_UNIX)
		return 0;
	inode = file_inode(fd_file(held));
	return OD_RESOURCE(OD_RESOURCE_INODE,
			   (od_mix(inode->i_sb->s_dev, inode->i_ino) & ~1ull) % TURNSTILES);
}

static u64 resource_of(const struct od_call *call)
{
	int family = call->row->family, path = -1;

	if (family == OD_OPEN || family == OD_MODIFY)
		path = od_find_arg(call->row, OD_ARG_CHANGED_PATH, 0);
	if (path >= 0 && od_input(call, path))
		return name_resource(od_input(call, path));
	if (family == OD_TRANSFER)
		return file_resource(call->args[od_transfer_of(call->number).to]);
	return family == OD_WRITE || family == OD_MODIFY ? file_resource(call->args[0]) : 0;
}

static bool pass(struct od_recording *recording, struct od_order *order, bool by_force)
{
	struct od_turnstile *turnstile = &recording->turnstiles[order->resource % TURNSTILES];

	guard(spinlock)(&recording->lock);
	if (turnstile->taken && !by_force)
		return false;
	turnstile->taken = true;
	order->serial = ++turnstile->serial;
	return true;
}

struct od_order od_order_enter(struct od_task *task)
{
	struct od_recording *recording = task->recording;
	struct od_order order = { .resource = resource_of(&task->call) };

	if (!order.resource)
		return order;
	if (!wait_event_timeout(recording->turns, pass(recording, &order, false), PATIENCE))
		pass(recording, &order, true);
	od_draft_order(&task->draft, order.resource, order.serial);
	return order;
}

void od_order_leave(struct od_task *task, struct od_order order)
{
	struct od_recording *recording = task->recording;
	struct od_turnstile *turnstile = &recording->turnstiles[order.resource % TURNSTILES];

	if (!order.serial)
		return;
	scoped_guard(spinlock, &recording->lock) {
		if (turnstile->serial == order.serial)
			turnstile->taken = false;
	}
	if (wq_has_sleeper(&recording->turns))
		wake_up_all(&recording->turns);
}
