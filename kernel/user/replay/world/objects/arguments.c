// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/objects/arguments.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/world/objects/objects.h"

static __u32 identity_at(const struct od_task *task, int fd)
{
	const struct od_object *object = od_object_at(task, fd);

	return object ? object->identity : OD_NO_IDENTITY;
}

__u32 od_identify_arg(const struct od_task *task, int i)
{
	const struct od_call *call = &task->call;
	const char *bytes = od_input(call, i);
	__u64 size = bytes ? call->inputs[i].size : 0;
	int base;

	switch (call->row->args[i].type) {
	case OD_ARG_FD:
		return identity_at(task, call->args[i]);
	case OD_ARG_PATH:
	case OD_ARG_CHANGED_PATH:
		base = od_path_base(call, i);
		return od_path_identity(base == AT_FDCWD ? task->place->identity
							 : identity_at(task, base),
					bytes, size);
	case OD_ARG_STRING:
		return od_path_identity(0, bytes, size);
	case OD_ARG_SOCKADDR:
		if (call->row->family == OD_BIND)
			return bytes ? od_address_identity(bytes, size) : 0;
		return bytes ? od_destination_identity(bytes, size) : 0;
	}
	return 0;
}

void od_identify_call(struct od_task *task)
{
	const struct od_call *call = &task->call;
	__u32 identities[6];
	int found = 0;

	task->objects[0] = task->objects[1] = NULL;
	for (int i = 0; i < call->row->arg_count; i++) {
		identities[i] = od_identify_arg(task, i);
		if (call->row->args[i].type == OD_ARG_FD && found < 2)
			task->objects[found++] = od_object_at(task, call->args[i]);
	}
	task->key = od_call_key(call->row, od_min(call->number, 0xffffu), call->args, identities);
	task->summed = task->checksum = 0;
}

bool od_stage_sent(struct od_task *task, __u64 size)
{
	struct od_data *data = &task->call.data;
	__u64 whole = data->size;

	if (size <= task->staged)
		return true;
	data->staged = NULL;
	data->size = size;
	task->staged = od_stage(&task->call) ? 0 : size;
	data->size = whole;
	return task->staged;
}

bool od_is_plain_io(const struct od_call *call)
{
	return !call->message && call->number != __NR_recvfrom && call->number != __NR_sendto;
}

bool od_writes_nothing(const struct od_call *call)
{
	return call->flow && !call->data.size && od_is_plain_io(call) &&
	       call->number != __NR_write && call->number != __NR_pwrite64;
}
