// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/io.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/world/fs/files.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/pipes.h"
#include "kernel/user/replay/world/io/socket_options.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/arguments.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/signals.h"

#define MAX_TRANSFER (16ul << 20)

void od_replay_read(struct od_task *task)
{
	struct od_object *object = task->objects[0];

	if (object)
		od_kind_of(object)->read(task, object);
	else if (task->step)
		od_answer_from(task, task->step);
	else
		task->call.result = -EBADF;
}

void od_send_sigpipe(struct od_task *task)
{
	const struct od_step *next = od_next_step(task);
	siginfo_t info = { .si_signo = SIGPIPE, .si_code = SI_USER };

	info.si_pid = task->process->pid;
	while (next && od_step_event(next)->kind == OD_EVENT_OWN)
		next = od_step_at(next->next);
	if (od_mutated() && !(od_io_flags(&task->call) & OD_MSG_NOSIGNAL))
		od_post_signal(task->process, task->tid, &info,
			       task->step && (od_is_event(next, OD_EVENT_SIGNAL, SIGPIPE) ||
					      task->handling.mask & OD_SIGNAL_BIT(SIGPIPE)));
}

/* Returns true if the call fails as it did then. Inside the replay, only the world can say. */
static bool fails_again(struct od_task *task, const struct od_object *object)
{
	long error = task->step ? od_result_of(task->step) : 0;

	if (error >= 0)
		return false;
	if (od_mutated() && object) {
		if (error == -EAGAIN && !od_is_nonblocking(task, object) &&
		    od_socket_timeout(object, true) == OD_NEVER)
			return false;
		if (error == -EPIPE && object->peer && object->peer->diverged)
			return false;
	}
	task->call.result = error;
	if (error == -EPIPE)
		od_send_sigpipe(task);
	return true;
}

static long put(struct od_task *task, struct od_object *object, const char *bytes, __u64 size,
		__u64 offset)
{
	long result;

	if (!object)
		return task->step ? (long)size : -EBADF;
	result = od_kind_of(object)->write(task, object, &(struct od_write){ bytes, size, offset });
	if (result == -EPIPE)
		od_send_sigpipe(task);
	return result;
}

void od_replay_write(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	struct od_call *call = &task->call;
	__u64 size = call->flow ? call->data.size : 0;

	if (fails_again(task, object))
		return;
	if (task->step && od_result_of(task->step) < 0)
		task->replaced = true;
	if (task->step && !task->replaced)
		size = od_result_of(task->step);
	if (!od_stage_sent(task, size)) {
		call->result = -EFAULT;
		return;
	}
	call->result = put(task, object, call->data.staged, size, od_io_offset(call));
	call->data.moved = od_max(call->result, 0);
}

/* Whether the transfer asks for the bytes that the recorded one moved. */
static bool repeats_transfer(const struct od_task *task, const struct od_object *source,
			     __u64 offset)
{
	const struct od_step *step = task->step;
	const struct od_range *range = od_bytes_of(step, OD_ITEM_RANGE, 0);
	struct od_transfer args;
	const __u64 *before;

	if (!step || !od_mutated())
		return step;
	args = od_transfer_of(od_step_event(step)->number);
	before = od_bytes_of(step, OD_ITEM_INPUT, args.from_offset);
	if (od_result_of(step) < 0 || od_is_tainted(source->node) ||
	    od_arg_of(step, args.size) != task->call.args[od_transfer_of(task->call.number).size])
		return false;
	if (source->kind != OD_OBJECT_FILE)
		return !od_is_inside(source) && source->input == od_position(step) &&
		       !source->consumed;
	return range ? range->offset == offset : before ? *before == offset : !source->diverged;
}

static void advance(struct od_call *call, int arg, int slot)
{
	const __u64 *before = arg < 0 ? NULL : od_input(call, arg);
	__u64 *after = od_room(sizeof(*after));

	if (!before)
		return;
	*after = *before + call->result;
	od_answer(call, slot, after, sizeof(*after));
}

static void save_moved(struct od_task *task, const char *bytes, __u64 size)
{
	const struct od_range *recorded = task->replaced || !od_item_of(task->step, OD_ITEM_SENT, 0)
						  ? NULL
						  : od_bytes_of(task->step, OD_ITEM_RANGE, 0);

	if (recorded) {
		struct od_range range = { od_save_blob(recorded->file), 0, recorded->offset };

		od_draft_value(&task->draft, OD_ITEM_RANGE, 0, range);
		od_draft_item(&task->draft, OD_ITEM_SENT, 0,
			      od_bytes_of(task->step, OD_ITEM_SENT, 0), sizeof(struct od_sent));
		return;
	}
	od_capture_moved(&task->draft, memcpy(od_room(size), bytes, size), size);
}

static const char *read_for_splice(struct od_task *task, struct od_object *source,
				   struct od_object *sink)
{
	struct od_call *call = &task->call;

	call->flow = OD_RECEIVES;
	call->data = (struct od_data){ .size = od_min(call->args[4], MAX_TRANSFER) };
	task->replaced |= !od_is_inside(source);
	if (od_kind_of(source)->splice && !od_has_input(source))
		od_kind_of(source)->splice(task, source, sink);
	else
		od_replay_read(task);
	call->flow = OD_NO_DATA;
	return call->data.staged;
}

void od_replay_transfer(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_transfer args = od_transfer_of(call->number);
	struct od_object *source = task->objects[args.from > args.to],
			 *sink = task->objects[args.from < args.to];
	const __u64 *from = od_input(call, args.from_offset);
	const __u64 *to = args.to_offset < 0 ? NULL : od_input(call, args.to_offset);
	__u64 offset = from ? *from : source ? source->offset : 0, size;
	const char *bytes;
	long taken = 0, moved;

	if (fails_again(task, sink))
		return;
	if (source ? repeats_transfer(task, source, offset) : !!task->step) {
		bytes = od_data_of(task->step, &size);
		call->result = size;
		if (source && source->input == od_position(task->step))
			od_next_input(task, source);
	} else if (source && source->kind == OD_OBJECT_FILE) {
		task->replaced = source->diverged = true;
		call->result = od_file_bytes(source, offset,
					     od_min(call->args[args.size], MAX_TRANSFER), &bytes);
	} else if (source && call->number == __NR_splice) {
		bytes = read_for_splice(task, source, sink);
		taken = od_is_inside(source) ? call->result : 0;
	} else {
		call->result = source ? -EINVAL : -EBADF;
	}
	if (call->result <= 0)
		return;
	if (od_saving())
		save_moved(task, bytes, call->result);
	call->result = put(task, sink, bytes, call->result, to ? *to : OD_NO_OFFSET);
	moved = od_max(call->result, 0);
	if (moved < taken)
		od_put_back(source, bytes + moved, taken - moved);
	if (call->result <= 0)
		return;
	if (source && !from)
		source->offset += call->result;
	advance(call, args.from_offset, OD_SLOT_OTHER);
	advance(call, args.to_offset, OD_SLOT_OTHER + 1);
}
