// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Appends events to a task's ring. */
#include "kernel/core/draft.h"

/* The drain is told each time this much has been written, in case it is asleep. */
#define STRIDE (OD_RING_SIZE / 4)

/* A stride that takes this long leaves the drain time to make room for the next. */
#define SLOW_STRIDE (32 * OD_MILLISECOND)

/* Without this, each of a thousand threads would come to hold a whole ring of memory. */
static void rewind_if_slow(struct od_ring *ring)
{
	__u64 offset = ring->head % OD_RING_SIZE;

	if (ring->time - ring->strode >= SLOW_STRIDE &&
	    od_ring_backlog(ring) + STRIDE / 4 <= offset) {
		__atomic_store_n(&ring->channel->gap, ring->head, __ATOMIC_RELEASE);
		ring->head += OD_RING_SIZE - offset;
	}
	ring->strode = ring->time;
}

/* Moves @limit on, never past the end of a stride, so that what fits does not wrap. */
static bool find_room(struct od_ring *ring)
{
	bool strides = ring->head && ring->head % STRIDE == 0;
	__u64 end;

	if (strides && ring->rewinds)
		rewind_if_slow(ring);
	end = (ring->head / STRIDE + 1) * STRIDE;
	/* An event may be larger than the ring. */
	od_ring_publish(ring);
	if (strides)
		od_ring_filling(ring);
	for (;;) {
		__u64 tail = __atomic_load_n(&ring->channel->tail, __ATOMIC_ACQUIRE);

		ring->limit = od_min(end, tail + OD_RING_SIZE);
		if (ring->limit > ring->head)
			return true;
		ring->limit = ring->head;
		if (!od_ring_wait(ring))
			return false;
	}
}

static void put(struct od_ring *ring, const void *bytes, __u64 size)
{
	while (size && (ring->head < ring->limit || find_room(ring))) {
		__u64 step = od_min(size, ring->limit - ring->head);

		memcpy(ring->bytes + ring->head % OD_RING_SIZE, bytes, step);
		ring->head += step;
		bytes += step;
		size -= step;
	}
}

/* @bytes need not be aligned. */
static inline void put_words(struct od_ring *ring, const void *bytes, __u64 size)
{
	char *to = ring->bytes + ring->head % OD_RING_SIZE;

	if (size > 64 || size % 8 || ring->head + size > ring->limit)
		return put(ring, bytes, size);
	for (__u64 at = 0; at < size; at += 8)
		__builtin_memcpy(to + at, bytes + at, 8);
	ring->head += size;
}

static void put_vectors(struct od_ring *ring, const struct iovec *vector, __u64 left)
{
	for (; left; vector++) {
		__u64 size = od_min(vector->iov_len, left);

		put(ring, vector->iov_base, size);
		left -= size;
	}
}

void od_ring_write(struct od_ring *ring, struct od_draft *draft, __u64 time)
{
	static const __u64 padding;

	time = od_max(time, ring->time);
	draft->event.time = time - ring->time;
	ring->time = time;
	od_ring_prefetch(ring, draft->event.size);
	put_words(ring, &draft->event, sizeof(draft->event));
	put_words(ring, draft->args, draft->event.arg_count * sizeof(*draft->args));
	for (__u32 i = 0; i < draft->piece_count; i++) {
		const struct od_piece *piece = &draft->pieces[i];
		__u64 size = piece->item.size;

		for (__u64 n = 0; n < piece->count; n++) {
			put_words(ring, &piece->item, sizeof(piece->item));
			if (piece->bytes)
				put_words(ring, piece->bytes + n * size, size);
			else if (size)
				put_vectors(ring, draft->data->vectors, size);
			if (size % 8)
				put(ring, &padding, 8 - size % 8);
		}
	}
}
