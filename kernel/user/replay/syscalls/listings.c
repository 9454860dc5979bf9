// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/listings.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/procfs.h"
#include "kernel/user/replay/world/objects/objects.h"

/* Of the records for "." and "..". */
#define EMPTY_SIZE 48

bool od_has_entries(struct od_node *node)
{
	struct stat status;
	int fd;

	if (od_sys(lstat, od_node_path(node), &status) || !S_ISDIR(status.st_mode))
		return false;
	od_send_path(node, node);
	od_receive_reply(&fd);
	status.st_size = 0;
	od_sys(fstat, fd, &status);
	od_sys(close, fd);
	return status.st_size > EMPTY_SIZE;
}

/* How many of @size bytes are whole entries that fit in @room. */
static __u64 whole_entries(const char *entries, __u64 size, __u64 room)
{
	__u64 used = 0;

	while (used + OD_DIRENT_SIZE + sizeof(__u16) <= size) {
		__u16 length = *(const __u16 *)(entries + used + OD_DIRENT_SIZE);

		if (!length || used + length > od_min(size, room))
			break;
		used += length;
	}
	return used;
}

static void give_entries(struct od_call *call, const char *entries, __u64 size)
{
	__u64 used = whole_entries(entries, size, call->data.size);

	od_answer(call, OD_SLOT_DATA, entries, used);
	call->result = used || !size ? (long)used : -EINVAL;
}

static void list_recorded(struct od_task *task, struct od_object *object)
{
	__u64 size;
	const char *entries = od_data_of(od_step_at(object->input), &size);

	give_entries(&task->call, entries + object->consumed, size - object->consumed);
	object->consumed += od_max(task->call.result, 0);
	object->second_hand = true;
	if (object->consumed == size) {
		object->input = od_step_at(object->input)->next_input;
		object->consumed = 0;
	}
}

/* The first getdents has each entry's type in its last byte, and not before its name. */
static void make_old_entries(char *entries, __u64 size)
{
	for (__u16 length; size; entries += length, size -= length) {
		char *type = entries + OD_DIRENT_SIZE + sizeof(length), kept = *type;

		length = *(const __u16 *)(entries + OD_DIRENT_SIZE);
		memmove(type, type + 1, entries + length - (type + 1));
		entries[length - 1] = kept;
	}
}

static void list_sandbox(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	char *entries = od_room(call->data.size + OD_PAGE);
	struct od_node *node = od_node_of(object);
	long size;

	if (!object->listing || !object->offset) {
		if (object->listing)
			od_sys(close, object->listing);
		object->listing = od_list_proc(task, node);
		if (!object->listing) {
			od_send_path(node, node);
			od_receive_reply(&object->listing);
		}
		object->listing = od_max(object->listing, 0);
	}
	size = object->listing ? od_sys(pread64, object->listing, entries,
					call->data.size + OD_PAGE, object->offset)
			       : 0;
	give_entries(call, entries, od_max(size, 0));
	if (call->number == __NR_getdents)
		make_old_entries(entries, od_max(call->result, 0));
	object->offset += od_max(call->result, 0);
}

void od_replay_list(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	const struct od_node *node = object ? od_node_of(object) : NULL;
	bool changed = node && (node->listing_tainted || od_is_tainted(node));

	if (task->step && (!object || object->kind != OD_OBJECT_DIRECTORY))
		od_answer_from(task, task->step);
	else if (!object || object->kind != OD_OBJECT_DIRECTORY || !object->node)
		task->call.result = object ? -ENOTDIR : -EBADF;
	else if (object->descriptor.open_flags & O_PATH)
		task->call.result = -EBADF;
	else if (object->input && !changed && !object->listing)
		list_recorded(task, object);
	else if (object->second_hand && !object->diverged && !changed)
		task->call.result = 0;
	else
		list_sandbox(task, object);
}
