// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Follows the pointers whose extent no other argument gives. */
#include "kernel/core/call.h"

#define MAX_SEMAPHORES 32768
#define MAX_NODE_BITS (8 * OD_PAGE)
#define MAX_MESSAGE (64ul << 20)
#define TRAILING 0xff

/* Entries of @unit bytes, which a structure counts, and either points to or ends with. */
struct array {
	__u8 count_at;
	__u8 unit;
	__u8 pointer_at;
};

struct structure {
	__u16 size;
	struct array arrays[2];
};

static const struct structure structures[] = {
	[OD_SHAPE_IOVEC] = { 16, { { .count_at = 8, .unit = 1, .pointer_at = 0 } } },
	[OD_SHAPE_IFCONF] = { 16, { { .count_at = 0, .unit = 1, .pointer_at = 8 } } },
	[OD_SHAPE_FIEMAP] = { 32, { { .count_at = 24, .unit = 56, .pointer_at = TRAILING } } },
	[OD_SHAPE_FSMAP] = { 192, { { .count_at = 8, .unit = 64, .pointer_at = TRAILING } } },
	[OD_SHAPE_ZONES] = { 16, { { .count_at = 8, .unit = 64, .pointer_at = TRAILING } } },
	[OD_SHAPE_PAGE_SCAN] = { 96, { { .count_at = 48, .unit = 24, .pointer_at = 40 } } },
	[OD_SHAPE_MAP_QUERY] = { 104,
				 { { .count_at = 80, .unit = 1, .pointer_at = 88 },
				   { .count_at = 84, .unit = 1, .pointer_at = 96 } } },
};

static __u64 size_of(const struct array *array, __u64 structure)
{
	__u32 count = 0;

	od_peek(&count, structure + array->count_at, sizeof(count));
	return (__u64)count * array->unit;
}

static void *gather_structure(struct od_call *call, int slot, __u64 address,
			      const struct structure *structure)
{
	const struct array *array = structure->arrays;
	__u64 trailing = array->pointer_at == TRAILING ? size_of(array, address) : 0;
	char *copy = od_add_buffer(call, slot, address, structure->size + trailing);

	for (; copy && array < structure->arrays + od_count(structure->arrays); array++) {
		__u64 *pointer = (__u64 *)(copy + array->pointer_at);
		void *entries = NULL;

		slot++;
		if (array->unit && array->pointer_at != TRAILING && *pointer)
			entries = od_add_buffer(call, slot, *pointer, size_of(array, address));
		if (!entries)
			continue;
		call->outputs[slot].link = pointer;
		*pointer = (__u64)entries;
	}
	return copy;
}

/* It is only logged: the kernel reads the program's own. */
static void note_sent_message(struct od_call *call, int arg, __u64 size)
{
	void *copy = size <= MAX_MESSAGE ? od_scratch(size += sizeof(long)) : NULL;

	if (!copy || od_peek(copy, call->args[arg], size))
		return;
	call->inputs[arg] = (struct od_bytes){ copy, size };
	call->has_input |= 1 << arg;
}

void od_gather_irregular(struct od_call *call, int arg, int slot)
{
	__u64 address = call->args[arg], next = call->args[arg + 1];
	int shape = call->row->args[arg].size;
	void *copy;

	if (shape == OD_SHAPE_SENT_MESSAGE)
		return note_sent_message(call, arg, next);
	if (shape == OD_SHAPE_MESSAGE) {
		copy = od_add_room(call, slot, address, sizeof(long) + od_min(next, 1ul << 32));
	} else if (shape == OD_SHAPE_NODES) {
		copy = od_add_room(call, slot, address,
				   (od_min(next, MAX_NODE_BITS + 1) + 62) / 64 * 8);
	} else if (shape == OD_SHAPE_SEMAPHORES) {
		/* No semaphore can have this value, so it marks the end of what was stored. */
		copy = od_add_room(call, slot, address, MAX_SEMAPHORES * sizeof(__s16));
		if (od_output(call, slot))
			memset(copy, -1, call->outputs[slot].room);
	} else {
		copy = gather_structure(call, slot, address, &structures[shape]);
	}
	call->passed[arg] = (__u64)copy ?: address;
	call->irregular = shape;
}

void od_measure_irregular(struct od_call *call)
{
	struct od_buffer *first = od_output(call, OD_SLOT_OTHER);
	__u32 count = 0;

	od_for_each_bit(slot, call->has_output) if (call->outputs[slot].link) *
		call->outputs[slot].link = call->outputs[slot].address;
	if (!first || od_failed(call->result))
		return;
	if (call->irregular == OD_SHAPE_MESSAGE)
		first->stored = od_min(first->room, sizeof(long) + call->result);
	if (call->irregular != OD_SHAPE_SEMAPHORES)
		return;
	while (count < first->room / sizeof(__s16) && ((__s16 *)first->copy)[count] >= 0)
		count++;
	first->stored = count * sizeof(__s16);
}
