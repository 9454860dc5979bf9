/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * An event before it is written. It only points to its items' bytes, so that they are copied
 * once, straight into the ring.
 */
#ifndef OD_DRAFT_H
#define OD_DRAFT_H

#include "kernel/core/call.h"
#include "kernel/core/session.h"

/* @count items of one type, whose bytes lie end to end. */
struct od_piece {
	struct od_item item;
	const void *bytes; /* NULL for the start of the draft's @data */
	__u64 count;
};

struct od_draft {
	struct od_event event;
	const __u64 *args;
	const struct od_data *data;
	__u32 piece_count;
	__u32 kept;
	struct od_piece pieces[28];
	__u64 keep[64]; /* the bytes of small items */
};

static inline void od_draft_start(struct od_draft *draft, int kind, int number, const __u64 *args,
				  int arg_count)
{
	draft->event = (struct od_event){
		.size = sizeof(draft->event) + arg_count * sizeof(*args),
		.kind = kind,
		.arg_count = arg_count,
		.number = number,
	};
	draft->args = args;
	draft->piece_count = draft->kept = 0;
}

static inline void od_draft_array(struct od_draft *draft, int type, int slot, const void *bytes,
				  __u32 size, __u64 count)
{
	draft->pieces[draft->piece_count++] =
		(struct od_piece){ { type, slot, size }, bytes, count };
	draft->event.size += count * (sizeof(struct od_item) + OD_ALIGN8(size));
}

/* @bytes must last until the draft is written. */
static inline void od_draft_item(struct od_draft *draft, int type, int slot, const void *bytes,
				 __u32 size)
{
	od_draft_array(draft, type, slot, bytes, size, 1);
}

/* Adds a small item, and returns the place for its bytes. */
static inline void *od_draft_room(struct od_draft *draft, int type, int slot, __u32 size)
{
	void *room = &draft->keep[draft->kept];

	draft->kept += OD_ALIGN8(size) / 8;
	od_draft_item(draft, type, slot, room, size);
	return room;
}

#define od_draft_value(draft, type, slot, value)                                                   \
	(*(__typeof__(value) *)od_draft_room(draft, type, slot, sizeof(value)) = (value))

static inline void od_draft_order(struct od_draft *draft, __u64 resource, __u64 serial)
{
	struct od_order order = { resource, serial };

	od_draft_value(draft, OD_ITEM_ORDER, 0, order);
}

static inline void od_draft_call(struct od_draft *draft, const struct od_call *call)
{
	od_draft_start(draft, OD_EVENT_SYSCALL, od_min(call->number, 0xffffu), call->args,
		       call->row->arg_count);
}

/* Adds the result, inputs and outputs of a finished call. Received data is left to the caller. */
void od_capture(struct od_draft *draft, const struct od_call *call);

/* Adds the data that a finished call received. */
void od_capture_data(struct od_draft *draft, const struct od_call *call);

/* Adds the checksum and the first bytes of what moved. */
void od_capture_sent(struct od_draft *draft, const struct od_data *data);

/* Stores those at @sent. */
void od_fill_sent(struct od_sent *sent, const struct od_data *data);

/* Adds the bytes that a transfer moved, as both received and sent. */
void od_capture_moved(struct od_draft *draft, void *bytes, __u64 size);

/* The CRC-32C of what moved. */
__u32 od_data_checksum(const struct od_data *data);

/* A task waits for the drain in naps, and gives it up after this long without a heartbeat. */
#define OD_DRAIN_NAP (100 * OD_MILLISECOND)
#define OD_DRAIN_PATIENCE (5 * OD_SECOND)

#define OD_PREFETCH 1024ul

/* A task's end of its channel. Only that task uses it. */
struct od_ring {
	struct od_channel *channel;
	char *bytes;
	__u64 head; /* ahead of the channel's until od_ring_publish */
	__u64 limit; /* @head can go this far with no check */
	__u64 time; /* of the last event */
	bool rewinds; /* see od_channel; never in the kernel, whose drain may be older */
	__u64 strode; /* what @time was at the latest stride's start */
};

/* Appends an event at @time, or at the last one's if that is later. */
void od_ring_write(struct od_ring *ring, struct od_draft *draft, __u64 time);

/* The drain's processor read this memory last, and a store would wait to get it back. */
static inline void od_ring_prefetch(const struct od_ring *ring, __u64 size)
{
	for (__u64 at = 0; at < od_min(size, OD_PREFETCH); at += 64)
		__asm__("prefetchw %0"
			:
			: "m"(ring->bytes[(ring->head + OD_PREFETCH + at) % OD_RING_SIZE]));
}

/* The place for an event of @size with no time of its own, or NULL if that would mean waiting. */
static inline void *od_ring_reserve(struct od_ring *ring, __u64 size)
{
	if (ring->head + size > ring->limit)
		return NULL;
	od_ring_prefetch(ring, size);
	ring->head += size;
	return ring->bytes + (ring->head - size) % OD_RING_SIZE;
}

/* The bytes that the drain has yet to take. */
static inline __u64 od_ring_backlog(const struct od_ring *ring)
{
	return ring->head - __atomic_load_n(&ring->channel->tail, __ATOMIC_ACQUIRE);
}

static inline bool od_ring_needs_draining(const struct od_ring *ring)
{
	return od_ring_backlog(ring) >= OD_RING_SIZE / 2;
}

static inline void od_ring_publish(struct od_ring *ring)
{
	__atomic_store_n(&ring->channel->head, ring->head, __ATOMIC_RELEASE);
}

#endif
