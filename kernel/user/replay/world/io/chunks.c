// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/chunks.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/world/objects/objects.h"

struct od_chunk *od_append_chunk(struct od_chunks *chunks, const struct od_task *task,
				 const void *bytes, __u64 size, __u32 charge)
{
	struct od_chunk *chunk = od_new(struct od_chunk);

	chunk->bytes = memcpy(od_alloc(size), bytes, size);
	chunk->size = size;
	chunk->charge = charge;
	chunk->writer = task ? task->tid : 0;
	chunk->time = od_world->now;
	*(chunks->first ? &chunks->last->next : &chunks->first) = chunk;
	chunks->size += size;
	chunks->charge += charge;
	chunks->count++;
	return chunks->last = chunk;
}

/* Closing an object can come back to this queue, so the chunk lets go of them first. */
void od_drop_passed(struct od_chunk *chunk)
{
	struct od_object **passed = chunk->passed;
	__u32 count = chunk->passed_count;

	chunk->passed = NULL;
	chunk->passed_count = 0;
	for (__u32 i = 0; i < count; i++)
		od_object_put(passed[i]);
	od_free(passed, count * sizeof(*passed));
}

void od_drop_first_chunk(struct od_chunks *chunks)
{
	struct od_chunk *chunk = chunks->first;

	chunks->first = chunk->next;
	chunks->size -= chunk->size - chunk->consumed;
	chunks->charge -= chunk->charge;
	chunks->count--;
	od_drop_passed(chunk);
	od_free(chunk->bytes, chunk->size);
	od_free(chunk, sizeof(*chunk));
}

void od_drop_chunks(struct od_chunks *chunks)
{
	while (chunks->first)
		od_drop_first_chunk(chunks);
}

void od_consume_chunks(struct od_chunks *chunks, __u64 size)
{
	struct od_chunk *chunk;

	while ((chunk = chunks->first) && size >= chunk->size - chunk->consumed) {
		size -= chunk->size - chunk->consumed;
		od_drop_first_chunk(chunks);
	}
	if (!chunk || !size)
		return;
	chunk->consumed += size;
	chunks->size -= size;
	od_drop_passed(chunk);
}

void od_copy_chunks(const struct od_chunks *chunks, char *bytes, __u64 size, bool stores)
{
	for (const struct od_chunk *chunk = chunks->first; size; chunk = chunk->next) {
		__u64 part = od_min((__u64)chunk->size - chunk->consumed, size);
		char *held = chunk->bytes + chunk->consumed;

		memcpy(stores ? held : bytes, stores ? bytes : held, part);
		bytes += part;
		size -= part;
	}
}

void od_promote_chunk(struct od_chunks *chunks, struct od_chunk *before)
{
	struct od_chunk *chunk = before->next;

	before->next = chunk->next;
	chunk->next = chunks->first;
	chunks->first = chunk;
	if (chunks->last == chunk)
		chunks->last = before;
}
