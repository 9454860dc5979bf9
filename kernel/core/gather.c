// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Follows a call's pointers, as its row describes them, before the call. */
#include "kernel/core/call.h"
#include "kernel/core/hash.h"

#include <asm/unistd.h>

#define MAX_COPY (64ul << 20) /* no structure is larger, so the kernel will reject the call */
#define MAX_VECTORS 1024
#define MAX_DATA 0x7ffff000ul /* the most that one call moves */

static bool has_zero_byte(__u64 word)
{
	return (word - 0x0101010101010101) & ~word & 0x8080808080808080;
}

long od_peek_string(char *to, __u64 from, __u64 room)
{
	for (__u64 size = 0; size < room;) {
		__u64 step = od_min(128 - (from + size) % 128, room - size);

		if (od_peek(to + size, from + size, step))
			return -EFAULT;
		for (; step >= 8 && !has_zero_byte(od_load64(to + size)); step -= 8)
			size += 8;
		for (; step; step--, size++)
			if (!to[size])
				return size;
	}
	return -ENAMETOOLONG;
}

static void *copy_of(struct od_call *call, __u64 address, __u64 size)
{
	void *copy = size <= MAX_COPY ? od_scratch(size) : NULL;

	if (copy && !od_peek(copy, address, size))
		return copy;
	call->unreadable = true;
	return NULL;
}

static void set_input(struct od_call *call, int arg, void *bytes, __u64 size)
{
	if (!bytes)
		return;
	call->inputs[arg] = (struct od_bytes){ bytes, size };
	call->has_input |= 1 << arg;
	call->passed[arg] = (__u64)bytes;
}

static void *set_output(struct od_call *call, int slot, __u64 address, void *copy, __u64 room)
{
	if (!copy)
		return (void *)address;
	call->outputs[slot] = (struct od_buffer){ .address = address, .copy = copy, .room = room };
	call->has_output |= 1 << slot;
	return copy;
}

void *od_add_room(struct od_call *call, int slot, __u64 address, __u64 room)
{
	return set_output(call, slot, address, room <= MAX_COPY ? od_scratch(room) : NULL, room);
}

void *od_add_buffer(struct od_call *call, int slot, __u64 address, __u64 size)
{
	void *before = copy_of(call, address, size);
	void *copy = before ? od_scratch(size) : NULL;

	if (!copy)
		return NULL;
	set_output(call, slot, address, memcpy(copy, before, size), size);
	call->outputs[slot].before = before;
	return copy;
}

static void gather_in_out(struct od_call *call, int arg, int slot, __u64 size)
{
	void *copy = od_add_buffer(call, slot, call->args[arg], size);

	if (!copy)
		return;
	set_input(call, arg, (void *)call->outputs[slot].before, size);
	call->passed[arg] = (__u64)copy;
}

static void gather_string(struct od_call *call, int arg)
{
	char *copy = od_scratch(OD_PATH_MAX + 8);
	long size = copy ? od_peek_string(copy, call->args[arg], OD_PATH_MAX) : -ENOMEM;

	if (size < 0)
		call->unreadable = true;
	else
		set_input(call, arg, copy, size);
}

static void set_data(struct od_call *call, int arg, int flow, struct iovec *vectors, __u64 count)
{
	struct od_data *data = &call->data;

	if (!vectors)
		return;
	call->flow = flow;
	data->vectors = vectors;
	data->count = count;
	data->unit = 1;
	data->staged = NULL;
	data->size = data->moved = 0;
	data->arg = arg;
	data->discards = false;
	for (__u64 i = 0; i < count; i++)
		data->size += od_min(vectors[i].iov_len, MAX_DATA - data->size);
}

static void gather_buffer(struct od_call *call, int arg, int flow, __u64 size)
{
	call->data.only = (struct iovec){ (void *)call->args[arg], size };
	set_data(call, arg, flow, &call->data.only, 1);
}

static void *gather_vectors(struct od_call *call, int arg, int flow, __u64 address, __u64 count)
{
	struct iovec *vectors =
		copy_of(call, address, count <= MAX_VECTORS ? count * sizeof(*vectors) : ~0ul);

	set_data(call, arg, flow, vectors, count);
	return vectors ? vectors : (void *)address;
}

static void gather_socklen(struct od_call *call, int arg, int size_arg)
{
	__s32 *size = copy_of(call, call->args[size_arg], sizeof(*size));
	void *copy;

	if (!size || *size < 0)
		return;
	set_output(call, OD_SLOT_ADDRESS_SIZE, call->args[size_arg], size, sizeof(*size));
	call->passed[size_arg] = (__u64)size;
	/* Some socket options read the buffer too. */
	copy = od_add_buffer(call, OD_SLOT_ADDRESS, call->args[arg], *size);
	if (copy)
		call->passed[arg] = (__u64)copy;
}

#define FIELD(slot, field)                                                                         \
	set_output(call, slot, call->args[arg] + offsetof(struct od_msghdr, field),                \
		   &message->field, sizeof(message->field))

static void gather_message(struct od_call *call, int arg, int flow)
{
	struct od_msghdr *message = copy_of(call, call->args[arg], sizeof(*message));
	__u64 name, name_size, control;

	if (!message)
		return;
	call->message = message;
	call->passed[arg] = (__u64)message;
	message->vectors =
		gather_vectors(call, arg, flow, (__u64)message->vectors, message->vector_count);
	name = (__u64)message->name;
	name_size = od_min(message->name_size, (__u32)OD_SOCKADDR_MAX);
	control = message->control_size ? (__u64)message->control : 0;
	if (flow == OD_SENDS) {
		if (name)
			message->name = copy_of(call, name, name_size) ?: message->name;
		if (control)
			message->control =
				copy_of(call, control, message->control_size) ?: message->control;
		return;
	}
	if (name) {
		message->name = od_add_room(call, OD_SLOT_ADDRESS, name, name_size);
		FIELD(OD_SLOT_ADDRESS_SIZE, name_size);
	}
	if (control)
		message->control =
			od_add_buffer(call, OD_SLOT_CONTROL, control, message->control_size)
				?: message->control;
	FIELD(OD_SLOT_CONTROL_SIZE, control_size);
	FIELD(OD_SLOT_MESSAGE_FLAGS, flags);
}

/* Saturates, so that a negative count cannot pass for a small size. */
static __u64 span(const struct od_call *call, const struct od_arg *arg)
{
	if (arg->count == OD_NO_COUNT)
		return arg->size;
	return od_min(call->args[arg->count], MAX_DATA) * (arg->size ?: 1);
}

static void gather_pointer(struct od_call *call, int i, int slot)
{
	const struct od_arg *arg = &call->row->args[i];
	__u64 address = call->args[i];

	switch (arg->type) {
	case OD_ARG_PATH:
	case OD_ARG_CHANGED_PATH:
	case OD_ARG_STRING:
		return gather_string(call, i);
	case OD_ARG_SOCKADDR:
		return set_input(call, i, copy_of(call, address, call->args[arg->count]),
				 call->args[arg->count]);
	case OD_ARG_SIGMASK:
		return set_input(call, i, copy_of(call, address, sizeof(__u64)), sizeof(__u64));
	case OD_ARG_IN:
		return set_input(call, i, copy_of(call, address, span(call, arg)), span(call, arg));
	case OD_ARG_OUT:
		call->passed[i] = (__u64)od_add_room(call, slot, address, span(call, arg));
		return;
	case OD_ARG_OUT_PAGES:
		call->passed[i] = (__u64)od_add_room(
			call, slot, address, (call->args[arg->count] + OD_PAGE - 1) / OD_PAGE);
		return;
	case OD_ARG_IN_OUT:
		return gather_in_out(call, i, slot, span(call, arg));
	case OD_ARG_IOCTL:
		return gather_in_out(call, i, slot, call->args[1] >> 16 & 0x3fff);
	case OD_ARG_FD_SET:
		return gather_in_out(call, i, slot,
				     (od_min(call->args[0], MAX_DATA) + 63) / 64 * 8);
	case OD_ARG_OUT_SOCKLEN:
		return gather_socklen(call, i, arg->count);
	case OD_ARG_SEND_MESSAGE:
		return gather_message(call, i, OD_SENDS);
	case OD_ARG_RECEIVE_MESSAGE:
		return gather_message(call, i, OD_RECEIVES);
	case OD_ARG_IRREGULAR:
		return od_gather_irregular(call, i, slot);
	}
}

static void gather_arg(struct od_call *call, int i, int *slot)
{
	const struct od_arg *arg = &call->row->args[i];

	switch (arg->type) {
	case OD_ARG_OUT_RESULT:
		gather_buffer(call, i, OD_RECEIVES, span(call, arg));
		call->data.unit = arg->size ?: 1;
		return;
	case OD_ARG_SEND:
		return gather_buffer(call, i, OD_SENDS, call->args[arg->count]);
	case OD_ARG_SEND_IOVEC:
	case OD_ARG_RECEIVE_IOVEC:
		call->passed[i] = (__u64)gather_vectors(
			call, i, arg->type == OD_ARG_SEND_IOVEC ? OD_SENDS : OD_RECEIVES,
			call->args[i], call->args[arg->count]);
		return;
	case OD_ARG_OUT:
	case OD_ARG_OUT_PAGES:
	case OD_ARG_IN_OUT:
	case OD_ARG_IOCTL:
	case OD_ARG_FD_SET:
	case OD_ARG_IRREGULAR:
		++*slot;
	}
	/* With no buffer, some socket options still give their length. */
	if (call->args[i] || (arg->type == OD_ARG_OUT_SOCKLEN && call->number == __NR_getsockopt))
		gather_pointer(call, i, *slot);
}

void od_gather(struct od_call *call, __u64 number, const __u64 *args)
{
	const struct od_row *row = od_row_of(number, args);
	int slot = OD_SLOT_OTHER - 1;

	call->row = row;
	call->number = number;
	call->flow = OD_NO_DATA;
	call->irregular = OD_SHAPE_NONE;
	call->has_input = call->has_output = 0;
	call->unreadable = false;
	call->message = NULL;
	for (int i = 0; i < 6; i++) {
		call->passed[i] = args[i];
		call->args[i] = i < row->arg_count ? od_meaningful(row->args[i].type, args[i]) : 0;
	}
	for (int i = 0; i < row->arg_count; i++)
		if (row->args[i].type >= OD_ARG_PATH)
			gather_arg(call, i, &slot);
}

int od_stage(struct od_call *call)
{
	struct od_data *data = &call->data;
	const struct od_arg *arg;
	char *staged;

	if (!call->flow || data->staged || !data->size)
		return 0;
	staged = od_scratch(data->size);
	if (!staged)
		return -ENOMEM;
	for (__u64 i = 0, done = 0; call->flow == OD_SENDS && done < data->size; i++) {
		__u64 size = od_min(data->vectors[i].iov_len, data->size - done);

		if (od_peek(staged + done, (__u64)data->vectors[i].iov_base, size))
			return -EFAULT;
		done += size;
	}
	data->staged = staged;
	data->flat = (struct iovec){ staged, data->size };
	arg = &call->row->args[data->arg];
	if (call->message) {
		call->message->vectors = &data->flat;
		call->message->vector_count = 1;
	} else if (data->vectors == &data->only) {
		call->passed[data->arg] = (__u64)staged;
	} else {
		call->passed[data->arg] = (__u64)&data->flat;
		call->passed[arg->count] = 1;
	}
	return 0;
}
