// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/messages.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

#define SCM_CREDENTIALS 2
#define OVERFLOW_ID 65534

static void give_number(struct od_call *call, int slot, __u64 number)
{
	__u64 *copy = od_room(sizeof(*copy));

	*copy = number;
	od_answer(call, slot, copy, sizeof(*copy));
}

void od_note_truncation(struct od_call *call)
{
	give_number(call, OD_SLOT_MESSAGE_FLAGS,
		    OD_MSG_TRUNC | (od_io_flags(call) & OD_MSG_CMSG_CLOEXEC));
}

static void save_descriptors(struct od_task *task, const int *fds, __u32 count)
{
	struct od_descriptor *descriptors = od_room(count * sizeof(*descriptors) + 8);

	for (__u32 i = 0; i < count; i++)
		descriptors[i] = od_descriptor_at(task, fds[i]);
	od_draft_array(&task->draft, OD_ITEM_DESCRIPTOR, 0, descriptors, sizeof(*descriptors),
		       count);
}

static int install(struct od_task *task, struct od_object *object, __u32 index)
{
	const struct od_step *step = task->step;

	return od_install(task, object,
			  step && index < step->link_count ? (int)od_step_links(step)[index].value
							   : -1,
			  0, od_io_flags(&task->call) & OD_MSG_CMSG_CLOEXEC);
}

static void install_recorded(struct od_task *task, const struct od_step *step, int *fds,
			     __u32 count)
{
	__u32 index = 0;

	od_for_each_item(item, od_step_event(step)) {
		struct od_object *object;

		if (item->type != OD_ITEM_DESCRIPTOR || index == count)
			continue;
		object = od_linked_object(step, index, OD_OBJECT_STREAM);
		if (!object->opened)
			object->descriptor = *(const struct od_descriptor *)od_item_data(item);
		fds[index] = install(task, object, index);
		index++;
	}
	save_descriptors(task, fds, index);
}

void od_receive_recorded(struct od_task *task, const struct od_step *step)
{
	struct od_call *call = &task->call;
	struct od_buffer *control = od_output(call, OD_SLOT_CONTROL);
	__u32 count;
	int *fds;

	if (!(call->has_output & ((1 << OD_SLOT_OTHER) - 1)))
		return;
	give_number(call, OD_SLOT_ADDRESS_SIZE, 0);
	give_number(call, OD_SLOT_CONTROL_SIZE, 0);
	give_number(call, OD_SLOT_MESSAGE_FLAGS, od_io_flags(call) & OD_MSG_CMSG_CLOEXEC);
	if (!step)
		return;
	od_for_each_item(item, od_step_event(step))
		if (item->type == OD_ITEM_OUTPUT && item->slot != OD_SLOT_DATA)
			od_answer(call, item->slot, od_item_data(item), item->size);
	if (!control || !control->stored)
		return;
	control->copy = memcpy(od_room(control->stored), control->copy, control->stored);
	count = od_passed_fds(control->copy, control->stored, &fds);
	if (count)
		install_recorded(task, step, fds, count);
}

/* Ancillary data, as it is put together. */
struct control {
	char *bytes;
	__u64 size, room;
	bool truncated;
};

/* Returns where the @size bytes of its contents go, which may have been cut. */
static void *add_control(struct control *control, int type, __u64 *size)
{
	struct od_cmsghdr *header = (void *)(control->bytes + control->size);
	__u64 left = control->room - control->size;

	control->truncated |= left < sizeof(*header) + *size;
	if (left < sizeof(*header) + (type == OD_SCM_RIGHTS ? sizeof(int) : 0)) {
		*size = 0;
		return header;
	}
	*size = od_min(*size, left - sizeof(*header));
	*size -= type == OD_SCM_RIGHTS ? *size % sizeof(int) : 0;
	*header = (struct od_cmsghdr){ sizeof(*header) + *size, OD_SOL_SOCKET, type };
	control->size += od_min(OD_ALIGN8(header->size), left);
	return header + 1;
}

static void add_credentials(struct control *control, const struct od_chunk *chunk)
{
	struct od_ucred sender = { 0, OVERFLOW_ID, OVERFLOW_ID };
	__u64 size = sizeof(sender);
	void *place = add_control(control, SCM_CREDENTIALS, &size);

	if (!chunk)
		sender = (struct od_ucred){ 0 };
	memcpy(place, chunk && chunk->credentials.pid ? &chunk->credentials : &sender, size);
}

static void add_passed(struct od_task *task, struct control *control, const struct od_chunk *chunk)
{
	__u64 size = chunk->passed_count * sizeof(int);
	int *fds = add_control(control, OD_SCM_RIGHTS, &size);

	for (__u32 i = 0; i < size / sizeof(int); i++) {
		fds[i] = install(task, chunk->passed[i], i);
		if (!od_follows(task, task->objects[0]))
			od_depart(chunk->passed[i]);
	}
	if (size)
		save_descriptors(task, fds, size / sizeof(int));
}

/* A Unix socket tells the name that its sender has now. */
static const struct od_item *source_of(const struct od_object *object, const struct od_chunk *chunk)
{
	if (!chunk || chunk->from || object->socket->domain != OD_AF_UNIX)
		return chunk ? chunk->from : NULL;
	return (chunk->sender ?: object->socket->other)->local;
}

void od_receive_chunk(struct od_task *task, struct od_object *object, const struct od_chunk *chunk,
		      int flags)
{
	struct od_call *call = &task->call;
	const struct od_buffer *buffer = od_output(call, OD_SLOT_CONTROL);
	struct control control = { .room = buffer ? buffer->room : 0 };

	if (od_follows(task, object) && !task->step->link_count)
		return od_receive_recorded(task, task->step);
	if (!(call->has_output & ((1 << OD_SLOT_OTHER) - 1)))
		return;
	od_give_address(call, od_address_of(source_of(object, chunk)));
	if (chunk && control.room && object->socket->has_other_option)
		od_guess("a message came without the ancillary data that a socket option may ask "
			 "for");
	control.bytes = memset(od_room(control.room), 0, control.room);
	if (od_takes_credentials(object) && (chunk || object->socket->type == OD_SOCK_STREAM))
		add_credentials(&control, chunk);
	if (chunk && chunk->passed_count)
		add_passed(task, &control, chunk);
	od_answer(call, OD_SLOT_CONTROL, control.bytes, control.size);
	give_number(call, OD_SLOT_CONTROL_SIZE, control.size);
	give_number(call, OD_SLOT_MESSAGE_FLAGS,
		    flags | (control.truncated ? OD_MSG_CTRUNC : 0) |
			    (od_io_flags(call) & OD_MSG_CMSG_CLOEXEC));
}

__u32 od_hold_passed(struct od_task *task, struct od_object **objects)
{
	const struct od_msghdr *message = task->call.message;
	__u32 count, held = 0;
	int *fds;

	count = message && !task->call.unreadable
			? od_passed_fds(message->control, message->control_size, &fds)
			: 0;
	for (__u32 i = 0; i < count; i++) {
		struct od_object *object = od_object_at(task, fds[i]);

		if (object && object->kind == OD_OBJECT_FILE && !object->node && od_mutated() &&
		    task->objects[0] && !od_is_inside(task->objects[0]) && !od_world->live)
			od_doubt("what an outside process finds in a file with no name is not "
				 "compared");
		if (object && objects) {
			objects[held] = object;
			object->users++;
			if (!od_follows(task, task->objects[0]))
				od_depart(object);
		}
		held += !!object;
	}
	return held;
}
