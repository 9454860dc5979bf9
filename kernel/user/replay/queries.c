// SPDX-License-Identifier: MIT
/*
 * Calls that change nothing which replay models. An added one gets the answer that the recording
 * has for its like, and failing that, a plausible one.
 */
#include "kernel/user/replay/objects.h"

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
	       object->kind != OD_OBJECT_FILE && od_mutated() &&
	       (!task->step || object->astray || (object->deviant && od_is_inside(object)));
}

static bool give_address(struct od_task *task)
{
	const struct od_object *socket = task->objects[0];
	struct od_call *call = &task->call;
	const struct od_item *address = !socket				   ? NULL
					: call->number == __NR_getsockname ? socket->local
					: call->number == __NR_getpeername ? socket->remote
									   : NULL;

	if (!address)
		return false;
	od_answer(call, OD_SLOT_ADDRESS, od_item_data(address), address->size);
	give_int(call, OD_SLOT_ADDRESS_SIZE, address->size);
	return true;
}

/* Zeros are no plausible value for an option, or for its size. A fresh socket's are. */
static bool give_default_option(struct od_task *task)
{
	const struct od_object *socket = task->objects[0];
	const struct od_item *address = socket->local ?: socket->remote;
	struct od_call *call = &task->call;
	int family = socket->kind == OD_OBJECT_PIPE ? OD_AF_UNIX : OD_AF_INET, fd;

	if (address && address->size)
		family = *(const __u8 *)od_item_data(address);
	fd = od_sys(socket, family,
		    socket->flags & OD_OBJECT_DATAGRAM ? OD_SOCK_DGRAM : OD_SOCK_STREAM);
	if (fd < 0)
		return false;
	call->passed[0] = fd;
	call->result = od_syscall(call->number, call->passed);
	od_measure(call);
	od_sys(close, fd);
	return true;
}

static void guess_answer(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (call->number == __NR_ioctl) {
		call->result = -ENOTTY;
		return;
	}
	od_guess("%s, which the recording does not answer", call->row->name);
	if (call->number == __NR_getsockopt && give_default_option(task))
		return;
	if (!(call->row->flags & OD_HARMLESS))
		return give_zeros(call);
	for (int i = 0; i < call->row->arg_count; i++)
		if (call->row->args[i].type == OD_ARG_INT && !call->row->args[i].key_mask &&
		    (call->args[i] == task->tid || call->args[i] == task->process->pid))
			call->passed[i] = 0;
	od_call_directly(task, 0);
}

static bool has_bad_descriptor(const struct od_task *task)
{
	return task->call.row->args[0].type == OD_ARG_FD && !task->objects[0];
}

void od_replay_query(struct od_task *task)
{
	const struct od_step *step = task->step ?: od_like_step(task);
	struct od_call *call = &task->call;

	if (counts_unread(task)) {
		give_int(call, OD_SLOT_OTHER, od_unread(task->objects[0]));
	} else if (step) {
		od_answer_from(task, step);
	} else if (has_bad_descriptor(task)) {
		call->result = -EBADF;
	} else if (call->number == __NR_uname) {
		od_answer(call, OD_SLOT_OTHER, od_facts->uname, sizeof(od_facts->uname));
		call->result = 0;
	} else if (!give_address(task)) {
		guess_answer(task);
	}
}

void od_replay_setting(struct od_task *task)
{
	struct od_call *call = &task->call;
	int path = od_find_arg(call->row, OD_ARG_PATH, 0);
	const struct od_node *node;

	if (od_replay_lock(task))
		return;
	if (task->step)
		return od_answer_from(task, task->step);
	node = path >= 0 && od_input(call, path) ? od_resolve_arg(task, path, OD_FETCH) : NULL;
	call->result = has_bad_descriptor(task) ? -EBADF : node && node->missing ? -ENOENT : 0;
	if (!call->result && call->number == __NR_ioctl && call->args[1] != FIOASYNC &&
	    !S_ISCHR(task->objects[0]->descriptor.mode))
		call->result = -ENOTTY;
}
