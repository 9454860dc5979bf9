// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/messages.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/objects/objects.h"

static void give_number(struct od_call *call, int slot, __u64 number)
{
	__u64 *copy = od_room(sizeof(*copy));

	*copy = number;
	od_answer(call, slot, copy, sizeof(*copy));
}

void od_note_truncation(struct od_call *call)
{
	give_number(call, OD_SLOT_MESSAGE_FLAGS, OD_MSG_TRUNC);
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
	give_number(call, OD_SLOT_MESSAGE_FLAGS, 0);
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

void od_receive_objects(struct od_task *task, struct od_object **objects, __u32 count)
{
	struct od_call *call = &task->call;
	const struct od_buffer *control = od_output(call, OD_SLOT_CONTROL);
	struct od_cmsghdr *header;
	__u64 size;

	/* Credentials and the like are as they were. */
	if (!count)
		return od_receive_recorded(task, task->step && !task->step->link_count ? task->step
										       : NULL);
	if (!control || control->room < sizeof(*header) + sizeof(int))
		return give_number(call, OD_SLOT_MESSAGE_FLAGS, OD_MSG_CTRUNC);
	count = od_min(count, (control->room - sizeof(*header)) / sizeof(int));
	size = od_min(OD_ALIGN8(sizeof(*header) + count * sizeof(int)), control->room);
	header = memset(od_room(size), 0, size);
	*header = (struct od_cmsghdr){ sizeof(*header) + count * sizeof(int), OD_SOL_SOCKET,
				       OD_SCM_RIGHTS };
	for (__u32 i = 0; i < count; i++)
		header->fds[i] = install(task, objects[i], i);
	od_answer(call, OD_SLOT_CONTROL, header, size);
	give_number(call, OD_SLOT_CONTROL_SIZE, size);
	save_descriptors(task, header->fds, count);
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
		}
		held += !!object;
	}
	return held;
}
