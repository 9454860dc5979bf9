// SPDX-License-Identifier: MIT
#include "kernel/user/replay/align/fit.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/syscalls/poll.h"
#include "kernel/user/replay/syscalls/wait.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/arguments.h"
#include "kernel/user/replay/world/objects/objects.h"

static __u32 checksum_sent(struct od_task *task, __u64 size)
{
	if (task->summed != size && od_stage_sent(task, size))
		task->checksum = od_crc(0, task->call.data.staged, task->summed = size);
	return task->checksum;
}

static enum od_fit fit_write(struct od_task *task, const struct od_step *step)
{
	const struct od_sent *sent = od_bytes_of(step, OD_ITEM_SENT, 0);
	const struct od_data *data = &task->call.data;
	__u64 size = od_result_of(step);

	if (!sent)
		return OD_FITS;
	if (!task->call.flow || sent->offered != data->size || size > data->size)
		return OD_REPLACES;
	return checksum_sent(task, size) == sent->checksum ? OD_FITS : OD_REPLACES;
}

static bool same_input(const struct od_call *call, int arg, const struct od_step *step, int slot)
{
	const struct od_item *item = od_item_of(step, OD_ITEM_INPUT, slot);

	return item && od_input(call, arg) && item->size == call->inputs[arg].size &&
	       !memcmp(od_item_data(item), od_input(call, arg), item->size);
}

static bool runs_same_path(const struct od_call *call, const struct od_step *step)
{
	return same_input(call, call->number == __NR_execveat, step,
			  od_step_event(step)->number == __NR_execveat);
}

static enum od_fit fit_exec(struct od_task *task, const struct od_step *step)
{
	bool same = runs_same_path(&task->call, step);

	if (!task->foreseen != !od_result_of(step))
		return OD_MISFIT;
	return same ? OD_FITS : task->foreseen ? OD_MISFIT : OD_REPLACES;
}

static enum od_fit fit_clone(const struct od_call *call, const struct od_step *step)
{
	const struct od_child *child = od_bytes_of(step, OD_ITEM_CHILD, 0);
	bool thread = call->number == __NR_clone && call->args[0] & CLONE_THREAD;

	if (od_is_event(step, OD_EVENT_SYSCALL, __NR_clone3) != (call->number == __NR_clone3))
		return OD_MISFIT;
	if (child)
		return thread == !!(child->clone_flags & CLONE_THREAD) ? OD_FITS : OD_MISFIT;
	if (od_step_event(step)->number != call->number)
		return OD_MISFIT;
	/* A failure may be due to the flags, as that of a probe for pidfds is. */
	return call->number != __NR_clone || call->args[0] == od_arg_of(step, 0) ? OD_FITS
										 : OD_MISFIT;
}

/* Sizes and rights say what a memory call is for. Addresses say nothing. */
static enum od_fit fit_memory(const struct od_call *call, const struct od_step *step)
{
	int last = call->number == __NR_mremap ? 3 : call->number == __NR_shmat ? 0 : 5;

	for (int i = 1; i <= last; i++)
		if (call->args[i] != od_arg_of(step, i) && (i != 4 || call->number != __NR_mmap))
			return OD_MISFIT;
	return OD_FITS;
}

/* Its structure has pointers or padding, which differ between runs that do the same. */
static bool holds_addresses(const struct od_call *call)
{
	return call->number == __NR_timer_create || call->number == __NR_mq_notify ||
	       call->number == __NR_fcntl;
}

/* Compares the numbers and structures that say what the call is to do. */
static enum od_fit fit_details(const struct od_call *call, const struct od_step *step)
{
	if (od_step_event(step)->number != call->number)
		return OD_FITS;
	for (int i = 0; i < call->row->arg_count; i++) {
		int type = call->row->args[i].type;

		if (type <= OD_ARG_SIGNAL && call->args[i] != od_arg_of(step, i))
			return OD_REPLACES;
		/* Earlier releases did not log what capset sets. */
		if (call->number == __NR_capset && !od_item_of(step, OD_ITEM_INPUT, i))
			continue;
		if ((type == OD_ARG_IN || type == OD_ARG_STRING) &&
		    (od_input(call, i) ? !same_input(call, i, step, i)
				       : !!od_item_of(step, OD_ITEM_INPUT, i)) &&
		    !holds_addresses(call))
			return OD_REPLACES;
	}
	return OD_FITS;
}

static enum od_fit fit_open(const struct od_call *call, const struct od_step *step)
{
	struct od_call recorded;

	od_call_of(step, &recorded);
	return (od_open_flags(call) ^ od_open_flags(&recorded)) &
			       (O_CREAT | O_EXCL | O_TRUNC | O_APPEND)
		       ? OD_REPLACES
		       : OD_FITS;
}

/* Keys are short, and give an empty path the identity of its base even where that is an error. */
static bool has_other_path(const struct od_call *call, const struct od_step *step)
{
	int arg = call->row->args[0].type == OD_ARG_DIRFD;
	const struct od_item *recorded;

	if (!od_is_path(call->row->args[arg].type) || !od_input(call, arg))
		return false;
	if (od_step_event(step)->number == call->number)
		recorded = od_item_of(step, OD_ITEM_INPUT, arg);
	else
		recorded = od_item_of(step, OD_ITEM_INPUT, 0) ?: od_item_of(step, OD_ITEM_INPUT, 1);
	if (!recorded || !recorded->size != !call->inputs[arg].size)
		return od_result_of(step) < 0;
	return !same_input(call, arg, step, recorded->slot);
}

/* The same port is another address for another type of socket. */
static enum od_fit fit_address(const struct od_object *socket, const struct od_step *step)
{
	if (!socket)
		return step->object ? OD_REPLACES : OD_FITS;
	return step->object && (socket->flags ^ od_recorded_object(step->object)->flags) &
				       OD_OBJECT_DATAGRAM
		       ? OD_MISFIT
		       : OD_FITS;
}

/* Whether a timeout that the change set ends the read before @step did. */
static bool times_out(const struct od_task *task, const struct od_step *step)
{
	const struct od_object *object = task->objects[0];
	__u64 timeout = object && object->socket && object->socket->altered
				? od_socket_timeout(object, false)
				: OD_NEVER;

	return timeout != OD_NEVER && step->flags & OD_STEP_MAY_BLOCK &&
	       od_step_event(step)->time > task->entered + timeout;
}

enum od_fit od_fit(struct od_task *task, const struct od_step *step)
{
	const struct od_call *call = &task->call;

	if (od_step_event(step)->kind != OD_EVENT_SYSCALL)
		return OD_FITS;
	switch (call->row->family) {
	case OD_WRITE:
		return fit_write(task, step);
	case OD_EXEC:
		return fit_exec(task, step);
	case OD_CLONE:
		return fit_clone(call, step);
	case OD_MEMORY:
		return fit_memory(call, step);
	case OD_KILL:
	case OD_EXIT:
	case OD_TIMER:
	case OD_SLEEP:
	case OD_IDENTITY:
	case OD_SETTING:
	case OD_CREATE:
	case OD_PAIR:
		return fit_details(call, step);
	case OD_WAIT:
		return od_wait_ends_sooner(task, step) ? OD_MISFIT : OD_FITS;
	case OD_READ:
	case OD_ACCEPT:
		return times_out(task, step) ? OD_MISFIT : OD_FITS;
	case OD_POLL:
		return od_poll_ends_sooner(task, step) ? OD_MISFIT : OD_FITS;
	case OD_BIND:
	case OD_CONNECT:
		return fit_address(task->objects[0], step);
	case OD_OPEN:
		return has_other_path(call, step) ? OD_MISFIT : fit_open(call, step);
	case OD_MODIFY:
		return has_other_path(call, step) ? OD_MISFIT : fit_details(call, step);
	case OD_INSPECT:
		return has_other_path(call, step) ? OD_MISFIT : OD_FITS;
	}
	return OD_FITS;
}

enum od_fit od_fit_contents(struct od_task *task, const struct od_step *step)
{
	const struct od_call *call = &task->call;

	switch (od_step_event(step)->kind == OD_EVENT_SYSCALL ? call->row->family : OD_UNKNOWN) {
	case OD_EXEC:
		return runs_same_path(call, step) || call->number == __NR_execveat ? OD_FITS
										   : OD_MISFIT;
	case OD_BIND:
	case OD_CONNECT:
		return !task->objects[0] && step->object ? OD_REPLACES : OD_FITS;
	case OD_SETTING:
	case OD_CREATE:
	case OD_PAIR:
	case OD_WAIT:
		return OD_FITS;
	}
	return od_fit(task, step);
}
