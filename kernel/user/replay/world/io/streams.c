// SPDX-License-Identifier: MIT
/*
 * Input from outside, as byte streams.
 *
 * Invariant: an object's recorded inputs are read in their order, each byte once, whatever the
 * sizes and kinds of the calls. An input is released when its step is matched or deleted.
 */
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/messages.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/arguments.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/time/deadlines.h"
#include "kernel/user/replay/world/time/random.h"

#include <linux/eventpoll.h>

bool od_has_recorded_input(const struct od_object *object)
{
	return object->input && (object->second_hand || od_is_done(object->input)) &&
	       !od_is_unreachable(object);
}

bool od_has_input(const struct od_object *object)
{
	const struct od_kind *kind =
		object->hosted && object->flags & OD_OBJECT_DATAGRAM ? NULL : object->operations;

	return od_has_recorded_input(object) ||
	       (kind && kind->has_input && kind->has_input(object));
}

bool od_gives_up(const struct od_task *task, const struct od_object *object)
{
	return od_is_nonblocking(task, object) || od_socket_timeout(object, false) != OD_NEVER;
}

bool od_has_reported_input(const struct od_object *object)
{
	return object->input && object->socket &&
	       object->reported > object->socket->debt.last_input && !od_is_unreachable(object);
}

long od_unread(const struct od_object *object)
{
	return (od_kind_of(object)->unread ?: od_unread_recorded)(object);
}

long od_unread_recorded(const struct od_object *object)
{
	__u64 unread = 0, size;

	if (od_has_reported_input(object) && !od_has_recorded_input(object))
		return od_max(od_result_of(od_step_at(object->input)), 0) - object->consumed;
	if (object->flags & OD_OBJECT_DATAGRAM)
		return od_has_recorded_input(object)
			       ? od_max(od_result_of(od_step_at(object->input)), 0)
			       : 0;
	for (__u32 input = object->input; input && od_is_done(input); unread += size) {
		od_data_of(od_step_at(input), &size);
		input = od_step_at(input)->next_input;
	}
	return unread - od_min(unread, object->consumed);
}

static bool has_ended(const struct od_object *object)
{
	if (object->socket && object->socket->deafened)
		return true;
	if (object->input || object->kind == OD_OBJECT_TIMER)
		return false;
	return object->drained || object->severed || object->second_hand ||
	       S_ISREG(object->descriptor.mode);
}

/* A socket without a connection that has been shut down ends only the calls that would wait. */
static bool ends_waits(const struct od_object *object)
{
	return object->socket && object->socket->shutdown & OD_RECEIVES_NO_MORE;
}

/* Going live has changed where its input comes from, so a call that waits must begin again. */
static bool has_moved(const struct od_object *object)
{
	return object->hosted;
}

static bool can_read(struct od_task *task)
{
	const struct od_object *object = task->wait.object;

	return od_has_input(object) || has_ended(object) || ends_waits(object) ||
	       has_moved(object) || od_ready_at(object) != task->wait.values[2];
}

/* Whether the call may have the next input, although that is not released yet. */
static bool is_ahead(const struct od_task *task, const struct od_object *object)
{
	if (!object->input || od_is_unreachable(object))
		return false;
	/* A file of /proc or /sys keeps no reader waiting. */
	if (S_ISREG(object->descriptor.mode))
		return true;
	if (od_io_flags(&task->call) & OD_MSG_PEEK && object->socket)
		return object->announced > object->socket->debt.last_input;
	/* The order has been bent, and the input before this step's belongs to a task that lags. */
	return task->step && task->step->flags & OD_STEP_INPUT &&
	       object->input <= od_position(task->step);
}

long od_await_input(struct od_task *task, struct od_object *object)
{
	__u64 limit = od_socket_timeout(object, false);

	od_note_listening(object);
	if (limit != OD_NEVER)
		limit = od_deadline(task, limit, false, CLOCK_MONOTONIC);
	while (!is_ahead(task, object) && !od_has_input(object) && !has_ended(object)) {
		struct od_wait wait = { can_read,
					od_min(od_ready_at(object), limit),
					.outside = !od_is_own(object),
					.what = "input from",
					.object = object,
					.values = { [2] = od_ready_at(object) } };

		if (od_is_nonblocking(task, object) || od_world->now >= limit) {
			object->filled_at = 0;
			od_idle(task);
			return -EAGAIN;
		}
		if (has_moved(object) || ends_waits(object))
			return has_moved(object) ? OD_RESTART : 0;
		if (od_wait_for(task, wait) == OD_WAKE_SIGNAL)
			return limit == OD_NEVER ? OD_RESTART : -EINTR;
	}
	if (!od_is_nonblocking(task, object) && !object->consumed)
		od_note_starving(object);
	return 0;
}

void od_next_input(struct od_task *task, struct od_object *object)
{
	const struct od_step *step = od_step_at(object->input);

	object->drained = od_result_of(step) <= 0 && step->family != OD_ACCEPT &&
			  !(object->flags & OD_OBJECT_DATAGRAM);
	object->input = step->next_input;
	object->consumed = 0;
	object->sent_unasked = od_output_of(object)->size;
	od_note_input(object, od_position(step));
	memset(task->pool, 0, sizeof(task->pool));
	if (od_has_input(object))
		od_touch(object, true);
}

static void read_endless(struct od_call *call, const struct od_object *device)
{
	void *bytes = od_room(call->data.size);

	if (device->random)
		od_fill_random(bytes, call->data.size);
	else
		memset(bytes, 0, call->data.size);
	od_answer(call, OD_SLOT_DATA, bytes, call->data.size);
	call->result = call->data.size;
}

static void read_input(struct od_task *task, struct od_object *object)
{
	const struct od_step *step = od_step_at(object->input);
	struct od_call *call = &task->call;
	__u64 size;
	const char *bytes = od_data_of(step, &size);

	task->last_input = object->input;
	task->replaced |= step != task->step || object->consumed;
	if (od_item_of(step, OD_ITEM_RANGE, 0))
		bytes = memcpy(od_room(size), bytes, size);
	od_answer(call, OD_SLOT_DATA, bytes + object->consumed, size - object->consumed);
	call->result = od_result_of(step) < 0 ? od_result_of(step) : (long)call->data.moved;
	if (object->flags & OD_OBJECT_DATAGRAM && od_io_flags(call) & OD_MSG_TRUNC)
		call->result = od_result_of(step);
	if (call->result >= 0)
		od_receive_recorded(task, object->consumed ? NULL : step);
	if (S_ISFIFO(object->descriptor.mode) && object->node && od_is_tainted(object->node))
		od_guess("whoever reads the FIFO %s gets the recorded bytes, not the new ones",
			 od_node_path(object->node));
	if (object->flags & OD_OBJECT_DATAGRAM && call->data.moved < size)
		od_note_truncation(call);
	if (od_io_flags(call) & OD_MSG_PEEK && object->socket &&
	    object->consumed + call->data.moved == size)
		object->socket->debt.last_peeked = object->input;
	if (od_io_flags(call) & OD_MSG_PEEK)
		return;
	object->filled_at =
		call->data.moved == call->data.size || object->flags & OD_OBJECT_DATAGRAM
			? object->input
			: 0;
	/* It has acted on the edge that announced this. */
	if (od_has_turned_watch(object))
		object->announced = 0;
	object->consumed += call->data.moved;
	if (S_ISREG(object->descriptor.mode) && od_io_offset(call) == OD_NO_OFFSET)
		object->offset += call->data.moved;
	if (object->consumed == size || object->flags & OD_OBJECT_DATAGRAM)
		od_next_input(task, object);
	else
		od_touch(object, true);
}

/*
 * A device that never runs dry, and MSG_WAITALL, give all that is asked for. So does input that
 * has piled up behind an edge, as far as it is there.
 */
static void fill_up(struct od_task *task, struct od_object *object, bool waits)
{
	struct od_call *call = &task->call;
	__u64 wanted = call->data.size, got = call->result;
	char *bytes = memcpy(od_room(wanted), call->data.staged, got);

	while (got < wanted) {
		call->data.size = wanted - got;
		if ((object->random || object->zeros) && !od_has_input(object))
			read_endless(call, object);
		else if ((!waits && !od_has_input(object)) || od_await_input(task, object) ||
			 !object->input || od_result_of(od_step_at(object->input)) <= 0)
			break;
		else
			read_input(task, object);
		memcpy(bytes + got, call->data.staged, call->data.moved);
		got += call->data.moved;
	}
	call->data.size = wanted;
	od_answer(call, OD_SLOT_DATA, bytes, got);
	call->result = got;
}

void od_read_stream(struct od_task *task, struct od_object *object)
{
	const struct od_step *step = task->step;
	struct od_call *call = &task->call;
	bool endless = object->random || object->zeros, waits;
	int flags = od_io_flags(call);

	if (step &&
	    (!od_mutated() || (!(step->flags & OD_STEP_INPUT) && !od_has_input(object) &&
			       (od_result_of(step) != -EAGAIN || od_gives_up(task, object) ||
				od_is_interrupted(od_result_of(step)))))) {
		od_answer_from(task, step);
		if (call->result > 0 && !(flags & OD_MSG_TRUNC))
			call->result = call->data.moved;
		task->last_input = od_position(step);
		if (call->result == -EAGAIN)
			object->filled_at = 0;
		return call->result >= 0 ? od_receive_recorded(task, step) : (void)0;
	}
	if (endless && !od_has_input(object))
		return read_endless(call, object);
	call->result = call->data.size || !od_is_plain_io(call) ? od_await_input(task, object) : 0;
	if (call->result || (!call->data.size && od_is_plain_io(call)))
		return;
	od_receive_recorded(task, NULL);
	if (object->pid)
		call->result = -EINVAL;
	else if (od_kind_of(object)->held && od_kind_of(object)->has_input(object))
		od_kind_of(object)->read(task, object);
	else if ((od_has_recorded_input(object) || is_ahead(task, object)) && !has_ended(object))
		read_input(task, object);
	waits = endless || flags & OD_MSG_WAITALL;
	if (call->result > 0 && (__u64)call->result < call->data.size && !(flags & OD_MSG_PEEK) &&
	    !(object->flags & OD_OBJECT_DATAGRAM) && (waits || od_has_turned_watch(object)))
		fill_up(task, object, waits);
}

bool od_has_unread_input(void)
{
	for (const struct od_object *object = od_ready_unrecorded(); object;
	     object = object->next_ready_unrecorded)
		if (!od_is_inside(object) && od_has_input(object) && !object->random)
			return true;
	return false;
}
bool od_has_timeout(const struct od_task *task)
{
	const struct od_call *call = &task->call;

	if (od_is_call(task, OD_POLL) &&
	    (call->number == __NR_poll || call->number == __NR_epoll_wait ||
	     call->number == __NR_epoll_pwait))
		return (int)call->args[od_is_epoll(call) ? 3 : 2] >= 0;
	if (od_is_call(task, OD_POLL))
		return call->args[od_is_select(call) ? 4 : od_is_epoll(call) ? 3 : 2];
	if (od_is_call(task, OD_READ) || od_is_call(task, OD_ACCEPT))
		return task->objects[0] && od_gives_up(task, task->objects[0]);
	return od_is_call(task, OD_SLEEP) || (od_is_call(task, OD_FUTEX) && call->args[3]) ||
	       (call->number == __NR_rt_sigtimedwait && call->args[2]);
}

__u32 od_stream_readiness(struct od_object *object)
{
	const struct od_step *step = od_step_at(object->input);
	bool listens = (step && step->family == OD_ACCEPT) ||
		       (object->socket && object->socket->listening);
	__u32 events = listens || object->kind == OD_OBJECT_TIMER ? 0 : OD_WRITABLE;

	od_note_listening(object);
	if (od_is_unreachable(object))
		return events | (listens || object->flags & OD_OBJECT_DATAGRAM ? 0 : POLLHUP) |
		       (od_has_input(object) ? OD_READABLE : 0);
	if (object->socket && object->socket->deafened)
		return events | OD_READABLE | POLLRDHUP;
	if (object->flags & OD_OBJECT_DISCARDS || object->second_hand)
		return events | OD_READABLE;
	if (!od_has_input(object) && (step || !(object->drained || object->severed)))
		return events;
	if (object->kind == OD_OBJECT_SOCKET && !listens && (!step || od_result_of(step) <= 0))
		events |= POLLRDHUP;
	return events | OD_READABLE;
}
