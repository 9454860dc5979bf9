// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/reads.h"
#include "kernel/abi/tuning.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/messages.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/arguments.h"
#include "kernel/user/replay/world/objects/objects.h"

/* How many bytes another read may have taken at the same time: what a pipe holds. */
#define OVERLAP (64 << 10)

static struct od_chunks *held_by(const struct od_object *object)
{
	return object->operations->held(object);
}

long od_count_held(const struct od_object *object)
{
	return held_by(object)->size;
}

bool od_holds_input(struct od_object *object)
{
	if (!object->operations)
		return false;
	return object->operations->held ? !!held_by(object)->first : od_readiness(object) & POLLIN;
}

static bool can_read(struct od_task *task)
{
	struct od_object *object = task->wait.object;

	return (held_by(object)->first && held_by(object)->size >= task->wait.values[0]) ||
	       od_readiness(object) & (POLLRDHUP | POLLHUP | POLLERR);
}

long od_await_bytes(struct od_task *task, struct od_object *object, __u64 least)
{
	return od_await(task, object, can_read, least, false);
}

/*
 * Reads are timed at their end, so of two that overlapped, the log may have the later one first.
 * This lets it pass the bytes of the other.
 */
static void overtake(const struct od_chunks *held, const struct od_step *step)
{
	const struct od_chunk *first = held->first;
	__u64 size, reach, at = 0;
	const char *wanted = od_data_of(step, &size);
	char *front;

	reach = od_min(held->size, size + OVERLAP);
	if (size >= reach || (size <= first->size - first->consumed &&
			      !memcmp(first->bytes + first->consumed, wanted, size)))
		return;
	od_copy_chunks(held, front = od_room(size), size, false);
	if (!memcmp(front, wanted, size))
		return;
	od_copy_chunks(held, front = od_room(reach), reach, false);
	while (at + size <= reach && memcmp(front + at, wanted, size))
		at++;
	if (at + size > reach)
		return;
	memmove(front + size, front, at);
	od_copy_chunks(held, memcpy(front, wanted, size), at + size, true);
}

/*
 * Writes are timed at their start, so more may be here than the recorded read found. What another
 * task wrote while a matched read waited is left to the next, so that the pieces stay as they were.
 */
static __u64 allowance_of(const struct od_task *task, const struct od_object *object, __u64 room)
{
	__s64 recorded = task->step ? od_result_of(task->step) : 0;
	__u64 size = 0, allowed = recorded;

	if (recorded <= 0)
		return room;
	for (const struct od_chunk *chunk = held_by(object)->first; chunk && size < room;
	     chunk = chunk->next) {
		bool is_due = size < (__u64)recorded || chunk->time <= task->entered;

		size += chunk->size - chunk->consumed;
		if (object->diverged ? is_due : chunk->writer == task->tid)
			allowed = od_max(allowed, size);
	}
	return od_min(allowed, room);
}

/* How many of @room bytes one pass takes. *@last is the last chunk that it reaches. */
static __u64 span_of(const struct od_task *task, const struct od_object *object, __u64 room,
		     struct od_chunk **last)
{
	bool by_sender = od_takes_credentials(object), splices = od_is_call(task, OD_TRANSFER);
	/* A peek at a Unix socket finds descriptors even beyond its room. */
	bool looks_on =
		od_io_flags(&task->call) & OD_MSG_PEEK && object->socket->domain == OD_AF_UNIX;
	struct od_chunk *chunk = held_by(object)->first;
	__u64 size = 0;

	for (;; chunk = chunk->next) {
		size += chunk->size - chunk->consumed;
		if ((size >= room && !looks_on) || !chunk->next || chunk->passed_count ||
		    (chunk->is_packet && !splices) ||
		    (by_sender && memcmp(&chunk->credentials, &chunk->next->credentials,
					 sizeof(chunk->credentials))))
			break;
	}
	*last = chunk;
	return size;
}

/* How many bytes the current call waits for. */
static __u64 target_of(const struct od_task *task, const struct od_object *object)
{
	int flags = od_io_flags(&task->call);
	__u64 size = task->call.data.size;

	if (!object->socket || (flags & OD_MSG_PEEK && object->socket->domain == OD_AF_UNIX))
		return 1;
	if (od_follows(task, object))
		size = od_min(size, (__u64)od_result_of(task->step));
	return (flags & OD_MSG_WAITALL ? size : od_min(size, od_low_water(object->socket))) ?: 1;
}

/* Takes up to @room bytes that are held. Returns true if the read must end there. */
static bool take_bytes(struct od_task *task, struct od_object *object, char *to, __u64 room,
		       __u64 *got)
{
	struct od_chunks *held = held_by(object);
	struct od_chunk *last;
	__u64 span = span_of(task, object, room, &last), size = od_min(span, room);
	bool ends = last->passed_count || size < held->size;

	od_copy_chunks(held, to, size, false);
	*got += size;
	if (od_is_call(task, OD_TRANSFER))
		return true;
	od_receive_chunk(task, object, last, 0);
	if (od_io_flags(&task->call) & OD_MSG_PEEK)
		return true;
	/* Even a read of nothing takes the descriptors. */
	od_drop_passed(last);
	object->operations->consume(object, last->is_packet ? span : size);
	return ends;
}

static void compare_with_step(struct od_task *task, struct od_object *object)
{
	const struct od_call *call = &task->call;
	__u64 size;
	const char *recorded = od_data_of(task->step, &size);

	task->replaced |= call->result != od_result_of(task->step) ||
			  (call->result > 0 && !call->data.discards &&
			   (size != call->data.moved || memcmp(recorded, call->data.staged, size)));
	if (task->replaced)
		od_depart(object);
}

static long gather_bytes(struct od_task *task, struct od_object *object, char **bytes)
{
	const struct od_chunks *held = held_by(object);
	bool peeks = od_io_flags(&task->call) & OD_MSG_PEEK;
	__u64 room = task->call.data.size, target = target_of(task, object), got = 0;
	long error;

	/* A process that is not recorded may have taken the connection, and closed it. */
	if (od_follows(task, object) && !od_result_of(task->step) && object->socket &&
	    object->socket->other && object->socket->other->unaccepted)
		return 0;
	for (;;) {
		error = od_await_bytes(task, object, peeks ? target : 1);
		/* What is left belongs to a read that was overtaken. */
		if (!error && room && od_follows(task, object) && !od_result_of(task->step))
			return 0;
		if (!held->first) {
			error = error ?: object->operations->ending(object, got);
			return (long)got ?: error;
		}
		if (od_follows(task, object) && !task->step->link_count && target == 1)
			overtake(held, task->step);
		if (target == 1 || od_follows(task, object))
			room = allowance_of(task, object, room);
		*bytes = *bytes ?: od_room(target == 1 ? od_min(room, held->size) : room);
		if (take_bytes(task, object, *bytes + got, room - got, &got) || got >= target)
			return got;
	}
}

void od_read_bytes(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	char *bytes = NULL;

	call->result = 0;
	if (!call->data.size && od_is_plain_io(call))
		return;
	call->result = gather_bytes(task, object, &bytes);
	if (call->result >= 0 && !bytes)
		od_receive_chunk(task, object, NULL, 0);
	if (call->result > 0)
		od_answer(call, OD_SLOT_DATA, bytes, call->result);
	if (task->step && !od_is_call(task, OD_TRANSFER))
		compare_with_step(task, object);
}

int od_find_datagram(struct od_object *object, const struct od_step *step)
{
	struct od_chunks *held = held_by(object);
	struct od_chunk *before = NULL, *chunk = held->first;
	__u64 size;
	const char *wanted = od_data_of(step, &size);

	for (int passed = 0; chunk && passed < OD_NEAR; passed++) {
		if (chunk->size >= size && !memcmp(chunk->bytes, wanted, size)) {
			if (before)
				od_promote_chunk(held, before);
			return passed;
		}
		before = chunk;
		chunk = chunk->next;
	}
	return -1;
}

void od_take_datagram(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	struct od_chunk *chunk;
	__u64 size;

	if (od_follows(task, object))
		od_find_datagram(object, task->step);
	chunk = held_by(object)->first;
	size = od_min((__u64)chunk->size, call->data.size);
	od_answer(call, OD_SLOT_DATA, memcpy(od_room(size), chunk->bytes, size), size);
	call->result = od_io_flags(call) & OD_MSG_TRUNC ? chunk->size : size;
	od_receive_chunk(task, object, chunk, size < chunk->size ? OD_MSG_TRUNC : 0);
	if (!(od_io_flags(call) & OD_MSG_PEEK))
		object->operations->consume(object, chunk->size);
	if (task->step)
		compare_with_step(task, object);
}
