// SPDX-License-Identifier: MIT
/*
 * Pipes, socket pairs, connections and counters whose every end is inside the replay. They carry
 * what the changed program writes, not what the recorded one did.
 *
 * A matched write never waits, since the recorded one had room in the end.
 */
#include "kernel/user/replay/world/io/pipes.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/messages.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/socket_options.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/time/deadlines.h"

#define CAPACITY (64 << 10)
#define MAX_CAPACITY (1 << 20)

struct od_chunk {
	struct od_chunk *next;
	__u32 size, consumed;
	__u32 object_count;
	struct od_object *objects[]; /* then the bytes */
};

static char *bytes_of(struct od_chunk *chunk)
{
	return (char *)&chunk->objects[chunk->object_count];
}

static void drop_first(struct od_object *object)
{
	struct od_chunk *chunk = object->chunks;

	object->chunks = chunk->next;
	object->buffered -= chunk->size - chunk->consumed;
	for (__u32 i = 0; i < chunk->object_count; i++)
		if (chunk->objects[i])
			od_object_put(chunk->objects[i]);
	od_free(chunk, bytes_of(chunk) + chunk->size - (char *)chunk);
}

void od_drop_chunks(struct od_object *object)
{
	while (object->chunks)
		drop_first(object);
}

long od_resize_pipe(struct od_object *object, __u32 size)
{
	__u32 capacity = OD_PAGE;

	if (!S_ISFIFO(object->descriptor.mode))
		return -EBADF;
	if (!size)
		return object->capacity ?: CAPACITY;
	if (size > MAX_CAPACITY && od_world->running->process->uids[1])
		return -EPERM;
	while (capacity < od_min(size, 1u << 30))
		capacity *= 2;
	if (object->peer)
		object->peer->capacity = capacity;
	return object->capacity = capacity;
}

__u64 od_pipe_unread(const struct od_object *object)
{
	return object->chunks && object->flags & OD_OBJECT_DATAGRAM ? object->chunks->size
								    : object->buffered;
}

static bool is_closed(const struct od_object *object)
{
	return object->opened && !object->users;
}

__u32 od_pipe_readiness(struct od_object *object)
{
	const struct od_object *peer = object->peer;
	int access = object->descriptor.open_flags & O_ACCMODE;
	__u32 events = object->chunks || object->buffered ? POLLIN | POLLRDNORM : 0;

	if (!peer)
		return events | POLLOUT | POLLWRNORM;
	if (access == O_RDONLY)
		return events | (peer->shut ? POLLHUP : 0);
	if (peer->buffered < (peer->capacity ?: CAPACITY))
		events |= POLLOUT | POLLWRNORM;
	if (access == O_WRONLY)
		return events | (is_closed(peer) ? POLLERR : 0);
	return events | (peer->shut || object->drained ? POLLIN | POLLRDNORM | POLLRDHUP : 0) |
	       (is_closed(peer) ? POLLHUP : 0);
}

static bool can_read(struct od_task *task)
{
	return od_pipe_readiness(task->wait.object) & (POLLIN | POLLHUP);
}

static bool can_read_all(struct od_task *task)
{
	struct od_object *object = task->wait.object;

	return object->buffered >= od_min(task->call.data.size, (__u64)CAPACITY) ||
	       (can_read(task) &&
		(!object->peer || object->peer->shut || object->flags & OD_OBJECT_DATAGRAM));
}

static bool can_write(struct od_task *task)
{
	return od_pipe_readiness(task->wait.object) & (POLLOUT | POLLERR | POLLHUP);
}

static long await(struct od_task *task, struct od_object *object, bool (*ready)(struct od_task *))
{
	struct od_wait wait = { ready, OD_NEVER, .object = object,
				.what = ready == can_write ? "room in" : "something to read from" };
	__u64 timeout = od_socket_timeout(object, ready == can_write);
	enum od_wake wake;

	task->wait = wait;
	if (ready(task))
		return 0;
	object->diverged = true;
	if (od_is_nonblocking(task, object)) {
		od_idle(task);
		return -EAGAIN;
	}
	if (timeout != OD_NEVER)
		wait.deadline = od_deadline(task, timeout, false, CLOCK_MONOTONIC);
	wake = od_wait_for(task, wait);
	if (wake == OD_WAKE_SIGNAL)
		return timeout == OD_NEVER ? OD_RESTART : -EINTR;
	return wake == OD_WAKE_TIMEOUT ? -EAGAIN : 0;
}

static void read_counter(struct od_task *task, struct od_object *counter)
{
	const __u64 *recorded = od_bytes_of(task->step, OD_ITEM_OUTPUT, OD_SLOT_DATA);
	__u64 *value = od_room(sizeof(*value));

	*value = counter->counts_down ? 1 : counter->buffered;
	if (recorded && !counter->diverged)
		*value = od_min(*value, *recorded);
	counter->buffered -= *value;
	od_answer(&task->call, OD_SLOT_DATA, value, sizeof(*value));
	task->call.result = task->call.data.moved;
}

static void read_chunks(struct od_task *task, struct od_object *object, __u64 room)
{
	bool peeks = od_io_flags(&task->call) & OD_MSG_PEEK,
	     datagram = object->flags & OD_OBJECT_DATAGRAM;
	char *bytes = od_room(od_min(room, object->buffered));
	struct od_chunk *chunk = object->chunks;
	__u64 got = 0, whole = datagram && chunk ? chunk->size : 0;

	od_receive_objects(task, NULL, 0);
	while (chunk && (got < room || datagram)) {
		__u64 size = od_min(chunk->size - chunk->consumed, room - got);
		bool last = datagram || (chunk->object_count && !chunk->consumed);
		struct od_chunk *next = chunk->next;

		memcpy(bytes + got, bytes_of(chunk) + chunk->consumed, size);
		got += size;
		if (!peeks && chunk->object_count && !chunk->consumed)
			od_receive_objects(task, chunk->objects, chunk->object_count);
		if (!peeks) {
			chunk->consumed += size;
			object->buffered -= size;
		}
		if (!peeks && (datagram || chunk->consumed == chunk->size))
			drop_first(object);
		chunk = last ? NULL : next;
	}
	od_answer(&task->call, OD_SLOT_DATA, bytes, got);
	task->call.result = datagram && od_io_flags(&task->call) & OD_MSG_TRUNC ? whole : got;
	if (got < whole)
		od_note_truncation(&task->call);
}

/* A reader may count on getting each write in one piece. */
static __u64 whole_writes(const struct od_object *object, __u64 least)
{
	__u64 size = 0;

	for (const struct od_chunk *chunk = object->chunks; chunk && size < least;
	     chunk = chunk->next)
		size += chunk->size - chunk->consumed;
	return size;
}

/* Copies the first @size bytes that it holds to @bytes, or with @stores, from there. */
static void copy_front(struct od_object *object, char *bytes, __u64 size, bool stores)
{
	for (struct od_chunk *chunk = object->chunks; size; chunk = chunk->next) {
		__u64 part = od_min((__u64)chunk->size - chunk->consumed, size);
		char *held = bytes_of(chunk) + chunk->consumed;

		memcpy(stores ? held : bytes, stores ? bytes : held, part);
		bytes += part;
		size -= part;
	}
}

/*
 * Reads are timed at their end, so of two that overlapped, the log may have the later one first.
 * This lets it pass the bytes of the other.
 */
static void overtake(struct od_object *object, const struct od_step *step)
{
	__u64 size, reach, at = 0;
	const char *wanted = od_data_of(step, &size);
	char *front;

	reach = od_min(object->buffered, size + CAPACITY);
	if (size >= reach ||
	    (size <= object->chunks->size - object->chunks->consumed &&
	     !memcmp(bytes_of(object->chunks) + object->chunks->consumed, wanted, size)))
		return;
	copy_front(object, front = od_room(reach), reach, false);
	while (at + size <= reach && memcmp(front + at, wanted, size))
		at += object->flags & OD_OBJECT_DATAGRAM ? size : 1;
	if (!at || at + size > reach)
		return;
	memmove(front + size, front, at);
	copy_front(object, memcpy(front, wanted, size), at + size, true);
}

void od_read_pipe(struct od_task *task, struct od_object *object)
{
	const struct od_step *step = task->step;
	struct od_call *call = &task->call;
	__u64 room = call->data.size, size;
	const char *recorded;

	if (step && od_result_of(step) < 0 &&
	    (od_result_of(step) != -EAGAIN || od_gives_up(task, object)))
		return od_answer_from(task, step);
	object->diverged |= !step;
	call->result =
		await(task, object, od_io_flags(call) & OD_MSG_WAITALL ? can_read_all : can_read);
	if (call->result)
		return;
	if (!object->peer)
		return read_counter(task, object);
	/* What is left belongs to a read that was overtaken. */
	if (step && !od_result_of(step) && !object->diverged && object->buffered &&
	    !(object->flags & OD_OBJECT_DATAGRAM))
		return od_answer_from(task, step);
	/* Writes are timed at their start, so more may be here than was then. */
	if (step && od_result_of(step) > 0)
		room = od_min(room, object->diverged ? whole_writes(object, od_result_of(step))
						     : (__u64)od_result_of(step));
	if (step && od_result_of(step) > 0 && !object->diverged && !step->link_count)
		overtake(object, step);
	read_chunks(task, object, room);
	od_touch(object->peer, object->peer->diverged);
	if (!step)
		return;
	recorded = od_data_of(step, &size);
	task->replaced |= size != call->data.moved || memcmp(recorded, call->data.staged, size);
	object->diverged |= task->replaced;
	if (object->diverged && object->buffered)
		od_touch(object, true);
}

static void append(struct od_task *task, struct od_object *reader, const char *bytes, __u64 size)
{
	__u32 count = od_hold_passed(task, NULL);
	struct od_chunk *chunk = od_alloc(sizeof(*chunk) + count * sizeof(*chunk->objects) + size);

	chunk->size = size;
	chunk->object_count = od_hold_passed(task, chunk->objects);
	memcpy(bytes_of(chunk), bytes, size);
	*(reader->chunks ? reader->last_chunk : &reader->chunks) = chunk;
	reader->last_chunk = &chunk->next;
	reader->buffered += size;
}

void od_put_back(struct od_object *reader, const char *bytes, __u64 size)
{
	struct od_chunk *chunk = od_alloc(sizeof(*chunk) + size);

	*chunk = (struct od_chunk){ .next = reader->chunks, .size = size };
	memcpy(bytes_of(chunk), bytes, size);
	if (!reader->chunks)
		reader->last_chunk = &chunk->next;
	reader->chunks = chunk;
	reader->buffered += size;
	od_touch(reader, true);
}

long od_write_pipe(struct od_task *task, struct od_object *object, const char *bytes, __u64 size)
{
	struct od_object *reader = object->peer ?: object;
	bool as_recorded = task->step && !task->replaced;
	long error = task->step ? 0 : await(task, object, can_write);
	__u64 value;

	if (error)
		return error;
	reader->diverged |= !as_recorded;
	if (!object->peer) {
		if (size < sizeof(value))
			return -EINVAL;
		memcpy(&value, bytes, size = sizeof(value));
		object->buffered += value;
	} else if (is_closed(reader) || object->shut) {
		/* The recorded write may have come just before the close. */
		return as_recorded && !reader->diverged ? (long)size : -EPIPE;
	} else if (size || object->flags & OD_OBJECT_DATAGRAM) {
		append(task, reader, bytes, size);
	}
	od_touch(reader, reader->diverged);
	return size;
}
