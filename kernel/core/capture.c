// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Turns a finished call into the items of its event. */
#include "kernel/core/draft.h"
#include "kernel/core/hash.h"

static const struct iovec *vectors_of(const struct od_data *data, struct iovec *flat)
{
	*flat = (struct iovec){ data->staged, data->moved };
	return data->staged ? flat : data->vectors;
}

__u32 od_data_checksum(const struct od_data *data)
{
	struct iovec flat;
	const struct iovec *vector = vectors_of(data, &flat);
	__u32 checksum = 0;

	for (__u64 left = data->moved; left; vector++) {
		__u64 size = od_min(vector->iov_len, left);

		checksum = od_crc(checksum, vector->iov_base, size);
		left -= size;
	}
	return checksum;
}

void od_fill_sent(struct od_sent *sent, const struct od_data *data)
{
	__u64 left = od_min(data->moved, (__u64)OD_PREVIEW);
	struct iovec flat;
	const struct iovec *vector = vectors_of(data, &flat);

	*sent = (struct od_sent){ od_data_checksum(data), data->size };
	for (char *preview = (char *)(sent + 1); left; vector++) {
		__u64 size = od_min(vector->iov_len, left);

		memcpy(preview, vector->iov_base, size);
		preview += size;
		left -= size;
	}
}

void od_capture_sent(struct od_draft *draft, const struct od_data *data)
{
	__u64 size = sizeof(struct od_sent) + od_min(data->moved, (__u64)OD_PREVIEW);

	od_fill_sent(od_draft_room(draft, OD_ITEM_SENT, 0, size), data);
}

void od_capture_moved(struct od_draft *draft, void *bytes, __u64 size)
{
	od_draft_item(draft, OD_ITEM_OUTPUT, OD_SLOT_DATA, bytes, size);
	od_capture_sent(draft, &(struct od_data){ .size = size, .staged = bytes, .moved = size });
}

static void capture_destination(struct od_draft *draft, const struct od_call *call)
{
	const struct od_msghdr *message = call->message;
	int arg = od_find_arg(call->row, OD_ARG_SOCKADDR, 0);
	__u32 count;
	int *fds;

	if (arg >= 0 && od_input(call, arg))
		od_draft_item(draft, OD_ITEM_PEER, 0, call->inputs[arg].bytes,
			      od_min(call->inputs[arg].size, (__u32)OD_SOCKADDR_MAX));
	if (!message)
		return;
	if (message->name && message->name_size)
		od_draft_item(draft, OD_ITEM_PEER, 0, message->name,
			      od_min(message->name_size, (__u32)OD_SOCKADDR_MAX));
	count = od_passed_fds(message->control, message->control_size, &fds);
	if (count)
		od_draft_item(draft, OD_ITEM_PASSED, 0, fds, count * sizeof(*fds));
}

void od_capture(struct od_draft *draft, const struct od_call *call)
{
	draft->event.result = call->result;
	od_for_each_bit(arg, call->has_input) od_draft_item(
		draft, OD_ITEM_INPUT, arg, call->inputs[arg].bytes, call->inputs[arg].size);
	od_for_each_bit(slot, call->has_output) if (call->outputs[slot].stored) od_draft_item(
		draft, OD_ITEM_OUTPUT, slot, call->outputs[slot].copy, call->outputs[slot].stored);
	if (call->flow == OD_SENDS && call->result >= 0) {
		od_capture_sent(draft, &call->data);
		capture_destination(draft, call);
	}
}

void od_capture_data(struct od_draft *draft, const struct od_call *call)
{
	if (call->flow != OD_RECEIVES || !call->data.moved)
		return;
	draft->data = &call->data;
	od_draft_item(draft, OD_ITEM_OUTPUT, OD_SLOT_DATA, call->data.staged, call->data.moved);
	if (call->data.discards)
		od_draft_item(draft, OD_ITEM_DISCARDED, 0, "", 0);
}
