/* SPDX-License-Identifier: MIT */
/* Bytes that have been written inside the replay, and wait to be read. */
#ifndef OD_REPLAY_IO_CHUNKS_H
#define OD_REPLAY_IO_CHUNKS_H

#include "kernel/user/replay/base/world.h"

struct od_socket;

/* As in struct ucred. */
struct od_ucred {
	__u32 pid, uid, gid;
};

/* What Linux keeps in one piece: a datagram, a socket buffer, or a write's part of a pipe's page.
 */
struct od_chunk {
	struct od_chunk *next;
	char *bytes;
	__u32 size, consumed;
	__u32 charge; /* the room that it takes, in its kind's unit */
	__u32 writer; /* a tid */
	__u64 time; /* of the write */
	struct od_object **passed; /* it holds their references */
	__u16 passed_count;
	bool is_packet; /* one read takes it, or loses what it has no room for */
	__u16 page_fill; /* in a pipe: how much of its page is used, or 0 if no more may be */
	struct od_ucred credentials; /* the pid is 0 if it has none */
	const struct od_item *from; /* of a UDP datagram */
	struct od_socket *sender; /* of a Unix datagram */
};

struct od_chunks {
	struct od_chunk *first, *last;
	__u64 size; /* unread bytes */
	__u64 charge;
	__u32 count;
};

/* @task, the writer, may be NULL. */
struct od_chunk *od_append_chunk(struct od_chunks *chunks, const struct od_task *task,
				 const void *bytes, __u64 size, __u32 charge);
void od_drop_passed(struct od_chunk *chunk);
void od_drop_first_chunk(struct od_chunks *chunks);
void od_drop_chunks(struct od_chunks *chunks);
/* Removes the first @size bytes, and the descriptors that came with any of them. */
void od_consume_chunks(struct od_chunks *chunks, __u64 size);
/* Copies the first @size bytes to @bytes, or with @stores, from there. */
void od_copy_chunks(const struct od_chunks *chunks, char *bytes, __u64 size, bool stores);
/* Makes the chunk after @before the first. */
void od_promote_chunk(struct od_chunks *chunks, struct od_chunk *before);

#endif
