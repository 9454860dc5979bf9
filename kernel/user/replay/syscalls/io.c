// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/io.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/world/fs/files.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/ledger.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/netlink.h"
#include "kernel/user/replay/world/io/pipes.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/arguments.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/signals.h"

#include <asm/ioctls.h>

#define MAX_TRANSFER (16ul << 20)

/* Returns true if the call fails as it did then. */
static bool fails_again(struct od_task *task, struct od_object *object, bool writes)
{
	const struct od_kind *kind = object ? od_kind_of(object) : NULL;
	long error = task->step ? od_result_of(task->step) : 0;

	if (!od_failure_stands(task, object) ||
	    (error == -EAGAIN && object && od_mutated() && !od_is_nonblocking(task, object) &&
	     od_socket_timeout(object, writes) == OD_NEVER))
		return false;
	task->call.result = error;
	if (kind && kind->repeat)
		kind->repeat(object, error, writes);
	/* What is there already came later in the recorded run, so its edge is yet to come. */
	if (error == -EAGAIN && !writes && object && od_mutated() && od_is_contained(object) &&
	    od_readiness(object) & (POLLIN | POLLHUP))
		od_touch_for(object, OD_READABLE, false);
	if (error == -EPIPE && writes)
		od_send_sigpipe(task);
	return true;
}

/* The other kinds take their recorded errors from among their inputs. */
static bool answers_itself(const struct od_object *object)
{
	return object->operations &&
	       (od_is_inside(object) || (object->socket && od_has_connections(object->socket)));
}

void od_replay_read(struct od_task *task)
{
	struct od_object *object = task->objects[0];

	if (object && answers_itself(object) && fails_again(task, object, false))
		return;
	if (object)
		od_kind_of(object)->read(task, object);
	else if (task->step)
		od_answer_from(task, task->step);
	else
		task->call.result = -EBADF;
}

bool od_control_object(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	const struct od_kind *kind = object ? od_kind_of(object) : NULL;
	struct od_call *call = &task->call;
	long (*count)(const struct od_object *object) = NULL;

	if (object && od_ask_about_interface(task, object))
		return true;
	if (!kind || kind != object->operations)
		return false;
	if (call->number == __NR_ioctl)
		count = call->args[1] == FIONREAD   ? kind->unread
			: call->args[1] == TIOCOUTQ ? kind->unsent
						    : NULL;
	if (!count)
		return kind->control && kind->control(task, object);
	if (task->step && !od_world_decides(object))
		return false;
	od_give_count(call, count(object));
	return true;
}

/* Of sockets, only streams send it. */
static bool raises_sigpipe(const struct od_task *task)
{
	const struct od_object *object = task->objects[0];

	return !(od_io_flags(&task->call) & OD_MSG_NOSIGNAL) &&
	       !(object && object->socket && object->socket->modelled &&
		 object->socket->type != OD_SOCK_STREAM);
}

void od_send_sigpipe(struct od_task *task)
{
	const struct od_step *next = od_next_step(task);
	siginfo_t info = { .si_signo = SIGPIPE, .si_code = SI_USER };

	info.si_pid = task->process->pid;
	while (next && od_step_event(next)->kind == OD_EVENT_OWN)
		next = od_step_at(next->next);
	if (od_mutated() && raises_sigpipe(task))
		od_post_signal(task->process, task->tid, &info,
			       task->step && (od_is_event(next, OD_EVENT_SIGNAL, SIGPIPE) ||
					      task->handling.mask & OD_SIGNAL_BIT(SIGPIPE)));
}

/* A write that goes as recorded had room in the end, and came before any close that it raced. */
static long put(struct od_task *task, struct od_object *object, struct od_write data)
{
	bool follows;
	long result;

	if (!object)
		return task->step ? (long)data.size : -EBADF;
	follows = od_follows(task, object) && od_result_of(task->step) >= 0;
	data.forced |= follows;
	result = od_kind_of(object)->write(task, object, &data);
	if (follows && od_is_inside(object))
		return data.size;
	if (result == -EPIPE)
		od_send_sigpipe(task);
	return result;
}

void od_replay_write(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	struct od_call *call = &task->call;
	__u64 size = call->flow ? call->data.size : 0;
	bool decides = object && od_world_decides(object);

	call->result = 0;
	if (fails_again(task, object, true) || (object && od_writes_nothing(call)))
		return;
	if (task->step && od_result_of(task->step) < 0 && !decides) {
		task->replaced = true;
		od_depart(object);
	}
	if (task->step && !task->replaced && !decides)
		size = od_result_of(task->step);
	if (!od_stage_sent(task, size)) {
		call->result = -EFAULT;
		return;
	}
	call->result = put(task, object,
			   (struct od_write){ call->data.staged, size, od_io_offset(call), false });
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
	od_capture_moved(&task->draft, (void *)bytes, size);
}

/* What comes from outside cannot be put back, so no more is read than the pipe can take. */
static const char *read_for_splice(struct od_task *task, struct od_object *source,
				   struct od_object *sink)
{
	struct od_call *call = &task->call;
	long room = MAX_TRANSFER;

	if (!od_pipe_of(source) && od_pipe_of(sink) && !od_follows(task, sink))
		room = od_await_pipe_room(task, sink);
	if (room < 0) {
		call->result = room;
		return NULL;
	}
	call->flow = OD_RECEIVES;
	call->data = (struct od_data){ .size = od_min(call->args[4], (__u64)room) };
	task->replaced |= !od_is_inside(source);
	if (od_kind_of(source)->splice && !od_has_input(source))
		od_kind_of(source)->splice(task, source, sink);
	else
		od_kind_of(source)->read(task, source);
	call->flow = OD_NO_DATA;
	if (!call->result && od_pipe_of(source) && od_pipe_of(sink) && !od_follows(task, sink))
		call->result = od_min(od_await_pipe_room(task, sink), 0);
	return call->data.staged;
}

static bool is_pipe(const struct od_object *object)
{
	return S_ISFIFO(object->descriptor.mode);
}

static long refuse_splice(const struct od_call *call, const struct od_object *source,
			  const struct od_object *sink)
{
	if (!source || !sink || (source->descriptor.open_flags & O_ACCMODE) == O_WRONLY ||
	    (sink->descriptor.open_flags & O_ACCMODE) == O_RDONLY)
		return -EBADF;
	if ((is_pipe(source) && call->args[1]) || (is_pipe(sink) && call->args[3]))
		return -ESPIPE;
	if ((!is_pipe(source) && !is_pipe(sink)) ||
	    sink->descriptor.open_flags & O_APPEND * !is_pipe(sink))
		return -EINVAL;
	return od_pipe_of(source) && od_pipe_of(source) == od_pipe_of(sink) ? -EINVAL : 0;
}

/* Sets @task->call.result to how many there are. */
static const char *take_for_transfer(struct od_task *task, struct od_object *source,
				     struct od_object *sink, __u64 offset)
{
	struct od_call *call = &task->call;
	__u64 size = call->args[od_transfer_of(call->number).size];
	const char *bytes = NULL;

	if (source ? repeats_transfer(task, source, offset) : !!task->step) {
		bytes = od_data_of(task->step, &size);
		call->result = size;
		if (source && source->input == od_position(task->step))
			od_next_input(task, source);
		return bytes;
	}
	call->result = call->number == __NR_splice && size ? refuse_splice(call, source, sink) : 0;
	if (call->result || !size)
		return NULL;
	if (source && source->kind == OD_OBJECT_FILE) {
		task->replaced = source->diverged = true;
		call->result = od_file_bytes(source, offset, od_min(size, MAX_TRANSFER), &bytes);
	} else if (call->number == __NR_splice) {
		bytes = read_for_splice(task, source, sink);
	} else {
		call->result = source ? -EINVAL : -EBADF;
	}
	if (call->result == -EPIPE)
		od_send_sigpipe(task);
	return bytes;
}

void od_replay_transfer(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_transfer args = od_transfer_of(call->number);
	struct od_object *source = task->objects[args.from > args.to],
			 *sink = task->objects[args.from < args.to];
	const __u64 *from = od_input(call, args.from_offset);
	const __u64 *to = args.to_offset < 0 ? NULL : od_input(call, args.to_offset);
	/* Bytes stay in such a source until the sink has taken them. */
	bool keeps =
		source && od_is_inside(source) && source->operations && source->operations->ending;
	struct od_write data = { .offset = to ? *to : OD_NO_OFFSET };

	if (!(keeps && source->diverged) && fails_again(task, sink, true))
		return;
	data.bytes = take_for_transfer(task, source, sink,
				       from	? *from
				       : source ? source->offset
						: 0);
	if (call->result <= 0)
		return;
	data.size = call->result;
	data.forced = source && !keeps && source->kind != OD_OBJECT_FILE;
	if (od_saving())
		data.bytes = memcpy(od_room(data.size), data.bytes, data.size);
	call->result = put(task, sink, data);
	if (call->result <= 0)
		return;
	task->replaced |= (__u64)call->result < data.size;
	od_note_moved(sink, data.bytes, call->result);
	if (od_saving())
		save_moved(task, data.bytes, call->result);
	if (keeps)
		source->operations->consume(source, call->result);
	if (source && !from)
		source->offset += call->result;
	advance(call, args.from_offset, OD_SLOT_OTHER);
	advance(call, args.to_offset, OD_SLOT_OTHER + 1);
}
