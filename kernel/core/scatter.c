// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Brings a call's outputs back to the program. */
#include "kernel/core/call.h"

static __u32 stored_by_kernel(const struct od_call *call, int slot)
{
	const struct od_buffer *buffer = &call->outputs[slot];

	/* A socket option that does not fit says how much room it needs. */
	if (call->result == -ERANGE && slot == OD_SLOT_ADDRESS_SIZE)
		return buffer->room;
	if (od_failed(call->result))
		return buffer->before && slot >= OD_SLOT_OTHER ? buffer->room : 0;
	/* The slot after each of these holds its length. */
	if (slot == OD_SLOT_ADDRESS || slot == OD_SLOT_CONTROL)
		return od_min(buffer->room, *(__u32 *)buffer[1].copy);
	return buffer->room;
}

void od_measure(struct od_call *call)
{
	od_for_each_bit(slot, call->has_output) call->outputs[slot].stored =
		stored_by_kernel(call, slot);
	if (call->flow && call->result > 0)
		call->data.moved = od_min(call->data.size, (__u64)call->result * call->data.unit);
	if (call->irregular)
		od_measure_irregular(call);
}

void od_answer(struct od_call *call, int slot, const void *bytes, __u64 size)
{
	struct od_buffer *buffer = slot < OD_SLOTS ? od_output(call, slot) : NULL;

	if (slot == OD_SLOT_DATA && call->flow == OD_RECEIVES) {
		call->data.staged = (void *)bytes;
		call->data.moved = od_min(size, call->data.size);
	} else if (buffer) {
		buffer->copy = (void *)bytes;
		buffer->stored = od_min(size, buffer->room);
	}
}

static int scatter_data(const struct od_data *data)
{
	for (__u64 i = 0, done = 0; done < data->moved; i++) {
		__u64 size = od_min(data->vectors[i].iov_len, data->moved - done);

		if (od_poke((__u64)data->vectors[i].iov_base, data->staged + done, size))
			return -EFAULT;
		done += size;
	}
	return 0;
}

int od_scatter(const struct od_call *call)
{
	int error = 0;

	od_for_each_bit(slot, call->has_output)
	{
		const struct od_buffer *buffer = &call->outputs[slot];

		/* What the call left alone may be read-only, or another thread's by now. */
		if (buffer->before && !memcmp(buffer->before, buffer->copy, buffer->stored))
			continue;
		error = od_poke(buffer->address, buffer->copy, buffer->stored) ?: error;
	}
	if (call->flow == OD_RECEIVES && call->data.staged && !call->data.discards)
		error = scatter_data(&call->data) ?: error;
	return error;
}
