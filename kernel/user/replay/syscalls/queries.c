// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/queries.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/syscalls/clock.h"
#include "kernel/user/replay/syscalls/metadata.h"
#include "kernel/user/replay/syscalls/sockets.h"
#include "kernel/user/replay/world/io/locks.h"
#include "kernel/user/replay/world/io/pipes.h"
#include "kernel/user/replay/world/io/socket_options.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <asm/ioctls.h>

static void give_zeros(struct od_call *call)
{
	call->result = 0;
	od_for_each_bit(slot, call->has_output)
	{
		struct od_buffer *buffer = &call->outputs[slot];

		if (slot != OD_SLOT_ADDRESS_SIZE && (!buffer->before || slot == OD_SLOT_ADDRESS))
			memset(buffer->copy, 0, buffer->room);
		buffer->stored = buffer->room;
	}
}

static void give_int(struct od_call *call, int slot, int value)
{
	int *copy = od_room(sizeof(*copy));

	*copy = value;
	od_answer(call, slot, copy, sizeof(*copy));
	call->result = 0;
}

static bool counts_unread(const struct od_task *task)
{
	const struct od_object *object = task->objects[0];

	return task->call.number == __NR_ioctl && task->call.args[1] == FIONREAD && object &&
	       object->kind != OD_OBJECT_FILE &&
	       (!task->step || object->ready_unrecorded ||
		(object->diverged && od_is_inside(object)));
}

static void guess_answer(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (call->number == __NR_ioctl) {
		call->result = -ENOTTY;
		return;
	}
	if (!(call->row->flags & OD_HARMLESS)) {
		od_guess("%s, which the recording does not answer", call->row->name);
		return give_zeros(call);
	}
	od_assume("%s, as this machine answers it", call->row->name);
	for (int i = 0; i < call->row->arg_count; i++)
		if (call->row->args[i].type == OD_ARG_INT && !call->row->args[i].key_mask &&
		    (call->args[i] == task->tid || call->args[i] == task->process->pid))
			call->passed[i] = 0;
	od_call_directly(task, 0);
}

static void give_pending_signals(struct od_task *task)
{
	__u64 *set = memset(od_room(sizeof(*set)), 0, sizeof(*set));

	for (const struct od_pending *pending = task->process->pending; pending;
	     pending = pending->next)
		if (!pending->tid || pending->tid == task->tid)
			*set |= OD_SIGNAL_BIT(pending->info.si_signo) & task->handling.mask;
	od_answer(&task->call, OD_SLOT_OTHER, set, sizeof(*set));
	task->call.result = 0;
}

/* Returns false if the replay does not keep what the added call asks about. */
static bool answer_from_world(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	struct od_call *call = &task->call;
	int command = call->number == __NR_fcntl ? call->args[1] : 0;

	if (call->number == __NR_uname) {
		od_answer(call, OD_SLOT_OTHER, od_facts->uname, sizeof(od_facts->uname));
		call->result = 0;
	} else if (call->number == __NR_rt_sigpending) {
		give_pending_signals(task);
	} else if (command == F_GETPIPE_SZ) {
		call->result = od_resize_pipe(object, 0);
	} else if (command == F_GET_SEALS) {
		call->result = object->real ? od_sys(fcntl, object->real, F_GET_SEALS) : -EINVAL;
	} else {
		return od_tell_timer(task);
	}
	return true;
}

static bool has_bad_descriptor(const struct od_task *task)
{
	return task->call.row->args[0].type == OD_ARG_FD && !task->objects[0];
}

void od_replay_query(struct od_task *task)
{
	struct od_call *call = &task->call;
	const struct od_step *step;

	if (task->objects[0]) {
		if (call->number == __NR_getsockopt)
			return od_get_option(task);
		if (call->number == __NR_getsockname || call->number == __NR_getpeername)
			return od_replay_socket_name(task);
		if (od_replay_lock(task))
			return;
	}
	step = task->step ?: od_like_step(task);
	if (counts_unread(task))
		give_int(call, OD_SLOT_OTHER, od_unread(task->objects[0]));
	else if (step)
		od_answer_from(task, step);
	else if (has_bad_descriptor(task))
		call->result = -EBADF;
	else if (!answer_from_world(task))
		guess_answer(task);
}
