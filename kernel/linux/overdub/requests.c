// SPDX-License-Identifier: GPL-2.0
/* What tasks ask of the drain, and how long they wait for it. */
#include <linux/file.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <uapi/linux/overdub.h>

#include "recording.h"

#define NAP nsecs_to_jiffies(OD_DRAIN_NAP)
#define PATIENCE nsecs_to_jiffies(OD_DRAIN_PATIENCE)
#define GRACE HZ /* for a task that has been killed, and is logging its last events */
#define MAX_BACKLOG 256 /* beyond it, requests that can be lost are dropped */
#define MAX_WARNING 256

struct od_message *od_message_new(enum od_ask ask, const char *text)
{
	size_t size = strnlen(text, OVERDUB_TEXT_MAX - 1);
	struct od_message *message = kzalloc(struct_size(message, text, size + 1), OD_GFP);

	if (!message)
		return NULL;
	message->request.ask = ask;
	memcpy(message->text, text, size);
	return message;
}

void od_message_free(struct od_message *message)
{
	if (message->file)
		fput(message->file);
	path_put(&message->root);
	path_put(&message->base);
	kfree(message);
}

struct od_message *od_message_take(struct od_recording *recording)
{
	struct od_message *message;

	guard(spinlock)(&recording->lock);
	message = list_first_entry_or_null(&recording->messages, struct od_message, link);
	if (message) {
		list_del(&message->link);
		recording->message_count--;
	}
	return message;
}

/* Consumes @message. Returns false if the drain will not get it. */
static bool post(struct od_recording *recording, struct od_message *message)
{
	u32 ask = message->request.ask;
	u32 most = ask == OD_ASK_DRAIN || ask == OD_ASK_WARN ? MAX_BACKLOG : 2 * OD_CHANNELS;

	scoped_guard(spinlock, &recording->lock) {
		if (!recording->closed && recording->message_count < most) {
			list_add_tail(&message->link, &recording->messages);
			recording->message_count++;
			wake_up(&recording->news);
			return true;
		}
	}
	od_message_free(message);
	return false;
}

void od_tell(struct od_recording *recording, enum od_ask ask, s64 value, const char *text)
{
	struct od_message *message = od_message_new(ask, text);

	if (!message)
		return;
	message->request.value = value;
	post(recording, message);
}

void od_stop(struct od_recording *recording, const char *reason)
{
	bool ran = od_recording_runs(recording);

	WRITE_ONCE(recording->stopped, true);
	WRITE_ONCE(recording->shared->state, OD_SESSION_STOPPED);
	wake_up_all(&recording->progress);
	if (ran)
		od_tell(recording, OD_ASK_STOP, 0, reason);
}

void od_warn(const char *format, ...)
{
	struct od_task *task = current->overdub;
	char text[MAX_WARNING];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (od_logging(task))
		od_tell(task->recording, OD_ASK_WARN, 0, text);
}

/*
 * Waits while the drain shows signs of life. Each nap is short, so that even a task that has been
 * killed can take some. If it returns false, the task logs nothing more.
 */
static bool await(struct od_task *task, bool (*done)(struct od_task *task, u32 value), u32 value)
{
	struct od_recording *recording = task->recording;
	unsigned long beat_seen = jiffies, alive_seen = jiffies;
	u32 heartbeat = 0;

	while (!wait_event_timeout(recording->progress, !od_logging(task) || done(task, value),
				   NAP)) {
		u32 latest = READ_ONCE(recording->shared->heartbeat);

		if (latest != heartbeat)
			beat_seen = jiffies;
		heartbeat = latest;
		if (!fatal_signal_pending(current) && !(current->flags & PF_SIGNALED) &&
		    !task->exiting)
			alive_seen = jiffies;
		if (time_after(jiffies, beat_seen + PATIENCE))
			od_stop(recording, "the recorder stalled");
		else if (time_after(jiffies, alive_seen + GRACE))
			task->ended = true;
	}
	return od_logging(task);
}

static bool is_answered(struct od_task *task, u32 serial)
{
	/* The drain stores the answer first. */
	return smp_load_acquire(&task->ring.channel->answered) == serial;
}

bool od_ask(struct od_task *task, struct od_message *message, u32 *answer)
{
	struct od_recording *recording = task->recording;
	/* Odd, so never a fresh channel's 0, and not one that an earlier task left unanswered. */
	u32 serial = atomic_add_return(2, &recording->last_request) | 1;

	if (message) {
		message->request.channel = task->index;
		message->request.serial = serial;
	}
	if (!message || !post(recording, message))
		od_stop(recording, "the kernel has no memory for a request");
	if (!await(task, is_answered, serial))
		return false;
	*answer = READ_ONCE(task->ring.channel->answer);
	return true;
}

void od_ring_filling(struct od_ring *ring)
{
	struct od_task *task = container_of(ring, struct od_task, ring);
	struct od_message *message;

	if (!od_logging(task) || !od_ring_needs_draining(ring))
		return;
	message = od_message_new(OD_ASK_DRAIN, "");
	if (!message)
		return;
	message->request.channel = task->index;
	post(task->recording, message);
}

static bool has_room(struct od_task *task, u32 unused)
{
	return READ_ONCE(task->ring.channel->tail) + OD_RING_SIZE > task->ring.head;
}

bool od_ring_wait(struct od_ring *ring)
{
	struct od_task *task = container_of(ring, struct od_task, ring);
	struct od_channel *channel = ring->channel;
	bool logging;

	/* The drain moves the tail, then looks at this. */
	smp_store_mb(channel->waiting, 1);
	od_ring_filling(ring);
	logging = await(task, has_room, 0);
	WRITE_ONCE(channel->waiting, 0);
	if (logging)
		return true;

	/* No later part of the event may follow the gap, so the ring stays full for good. */
	task->dead_end.tail = ring->head - OD_RING_SIZE;
	ring->channel = &task->dead_end;
	return false;
}
