// SPDX-License-Identifier: GPL-2.0
/* The partial order of the calls that change one file, pipe or directory entry. */
#include <linux/fs.h>
#include <linux/net.h>

#include "calls.h"
#include "recording.h"

#define PATIENCE nsecs_to_jiffies(OD_ORDER_PATIENCE)
#define TURNSTILES ARRAY_SIZE(((struct od_recording *)0)->turnstiles)

static u64 file_resource(struct od_target target)
{
	CLASS(fd, held)(target.value);
	struct socket *socket;
	struct inode *inode;

	if (fd_empty(held))
		return 0;
	/* What goes to the network needs no order among tasks. */
	socket = sock_from_file(fd_file(held));
	if (socket && READ_ONCE(socket->ops)->family != AF_UNIX)
		return 0;
	inode = file_inode(fd_file(held));
	return od_resource_of(target, od_mix(inode->i_sb->s_dev, inode->i_ino), TURNSTILES);
}

static u64 resource_of(const struct od_call *call)
{
	struct od_target target = od_target_of(call);

	if (target.kind == OD_TARGET_NAME)
		return od_resource_of(target, target.value, TURNSTILES);
	return target.kind == OD_TARGET_FD ? file_resource(target) : 0;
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
