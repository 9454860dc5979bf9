// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/observers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/ids.h"
#include "kernel/user/replay/syscalls/descriptors.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/io/inotify.h"
#include "kernel/user/replay/world/io/observers.h"
#include "kernel/user/replay/world/io/timerfd.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/pidfd.h"
#include "kernel/user/replay/world/process/signalfd.h"

#define DESCRIPTOR_FLAGS (O_CLOEXEC | O_NONBLOCK)

static bool is_timerfd_clock(int clock)
{
	return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME ||
	       clock == CLOCK_REALTIME_ALARM || clock == CLOCK_BOOTTIME_ALARM;
}

static long try_memfd(const struct od_call *call)
{
	long fd = od_memfd((const char *)call->passed[0], call->args[1]);

	return fd < 0 ? fd : od_sys(close, fd);
}

/* No request makes a descriptor from one of these. */
static bool is_plain(const struct od_object *object)
{
	return object->node ? !object->node->special : S_ISFIFO(object->descriptor.mode);
}

long od_refuse_observer(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	const __u64 *args = call->args;

	if (task->step && !task->replaced)
		return 0;
	switch (call->number) {
	case __NR_timerfd_create:
		return is_timerfd_clock(args[0]) && !(args[1] & ~DESCRIPTOR_FLAGS) ? 0 : -EINVAL;
	case __NR_signalfd:
	case __NR_signalfd4:
		if (args[2] != sizeof(sigset_t) || args[3] & ~DESCRIPTOR_FLAGS)
			return -EINVAL;
		return od_input(call, 1) ? 0 : -EFAULT;
	case __NR_inotify_init1:
		return args[0] & ~DESCRIPTOR_FLAGS ? -EINVAL : 0;
	case __NR_pidfd_open:
		return od_refuse_pidfd(args[0], args[1]);
	case __NR_pidfd_getfd:
		return args[2] ? -EINVAL : task->objects[0] && task->objects[0]->pid ? 0 : -EBADF;
	case __NR_memfd_create:
		return try_memfd(call);
	case __NR_ioctl:
		return call->row->family != OD_CREATE ? 0
		       : !task->objects[0]	      ? -EBADF
		       : is_plain(task->objects[0])   ? -ENOTTY
						      : 0;
	}
	return 0;
}

/* Returns false if the descriptor belongs to a process outside the replay. */
static bool take_descriptor(struct od_task *task)
{
	struct od_call *call = &task->call;
	const struct od_process *process = od_find_process(task->objects[0]->pid);
	struct od_object *object =
		process && process->threads ? od_object_at(process->threads, call->args[1]) : NULL;

	if (!od_is_own_id(task->objects[0]->pid))
		return false;
	call->result = object			    ? od_install(task, object, -1, 0, true)
		       : process && !process->ended ? -EBADF
						    : -ESRCH;
	if (object && !od_is_inside(object) && object->descriptor.open_flags & O_ACCMODE)
		od_doubt("a saved replay would lack what is written through a descriptor from "
			 "pidfd_getfd");
	return true;
}

void od_replay_observer(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_object *object;

	if (call->number == __NR_pidfd_getfd && !task->step && take_descriptor(task))
		return;
	od_replay_create(task);
	object = od_object_at(task, call->result);
	if (object && call->number == __NR_pidfd_open) {
		object->descriptor.open_flags |= call->args[1] & O_NONBLOCK;
		od_begin_pidfd(task, object, call->args[0]);
	}
	if (!object || !od_mutated())
		return;
	if (call->number == __NR_timerfd_create)
		od_begin_timerfd(object, call->args[0]);
	else if (call->number == __NR_signalfd || call->number == __NR_signalfd4)
		od_set_signalfd(task, object);
	else if (call->number == __NR_inotify_init || call->number == __NR_inotify_init1)
		od_begin_inotify(object);
	else
		return;
	od_skip_refusals(object);
}

void od_give_pidfd(struct od_task *task, const struct od_task *child, __u64 address)
{
	const struct od_descriptor *recorded = od_bytes_of(task->step, OD_ITEM_DESCRIPTOR, 0);
	struct od_object *object = od_linked_object(task->step, 0, OD_OBJECT_STREAM);
	int fd = od_install(task, object, recorded ? recorded->fd : -1, 0, true);

	object->descriptor = (struct od_descriptor){ .open_flags = O_RDWR, .mode = 0600 };
	od_begin_pidfd(task, object, child->tid);
	od_draft_value(&task->draft, OD_ITEM_DESCRIPTOR, 0, od_descriptor_at(task, fd));
	od_poke(address, &fd, sizeof(fd));
}
