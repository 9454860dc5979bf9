// SPDX-License-Identifier: MIT
/* The entries of directories: the recorded ones, or the sandbox's and the supervisor's. */
#include "kernel/user/replay/inodes.h"

#define DIRENT_SIZE 16
#define MAX_TOLD (32ul << 10)
/* Of the records for "." and "..". */
#define EMPTY_SIZE 48

static bool is_complete(const struct od_step *step)
{
	while (step && od_is_event(step, OD_EVENT_SYSCALL, __NR_getdents64) &&
	       od_result_of(step) > 0)
		step = od_step_at(step->next_input);
	return step && !od_result_of(step);
}

static void tell_entries(struct od_inode *directory)
{
	const char *origin = od_node_path(directory->origin);
	char *text = od_room(MAX_TOLD + 2 * OD_PATH_MAX);
	__u64 start = od_min(strlen(origin), (__u64)OD_PATH_MAX), used = start, size;

	memcpy(text, origin, start);
	for (const struct od_step *step = od_step_at(directory->entries); od_result_of(step);
	     step = od_step_at(step->next_input)) {
		const char *entry = od_data_of(step, &size), *end = entry + size;

		for (__u16 length; end - entry > DIRENT_SIZE + 3; entry += length) {
			const char *type = entry + DIRENT_SIZE + sizeof(length), *name = type + 1;

			length = *(const __u16 *)(entry + DIRENT_SIZE);
			if (!length || length > od_min(end - entry, OD_PATH_MAX))
				break;
			text[used++] = '\0';
			text[used++] = *type | 0x80;
			while (name < entry + length && *name)
				text[used++] = *name++;
			if (used < MAX_TOLD)
				continue;
			od_sys(close, od_ask(OD_FILE_LISTED, text, used, NULL));
			used = start;
		}
	}
	od_sys(close, od_ask(OD_FILE_LISTED, text, used, NULL));
}

void od_say_path(struct od_node *directory, struct od_node *node)
{
	struct od_inode *inode = od_inode_of(directory);
	const char *path = od_node_path(node),
		   *origin = inode->origin ? od_node_path(inode->origin) : "";
	__u64 size = strlen(path) + 1 + strlen(origin);
	char *body = od_room(size + 1);

	if (inode->origin && inode->entries && !inode->entries_told) {
		inode->entries_told = true;
		if (is_complete(od_step_at(inode->entries)))
			tell_entries(inode);
	}
	memcpy(body, path, strlen(path) + 1);
	memcpy(body + strlen(path) + 1, origin, strlen(origin));
	od_say(directory == node ? OD_SAY_LISTING : OD_SAY_MISSING, 0, body,
	       inode->origin == directory ? strlen(path) : size);
}

bool od_has_entries(struct od_node *node)
{
	struct stat status;
	int fd;

	if (od_sys(lstat, od_node_path(node), &status) || !S_ISDIR(status.st_mode))
		return false;
	od_say_path(node, node);
	od_hear(&fd);
	status.st_size = 0;
	od_sys(fstat, fd, &status);
	od_sys(close, fd);
	return status.st_size > EMPTY_SIZE;
}

/* How many of @size bytes are whole entries that fit in @room. */
static __u64 whole_entries(const char *entries, __u64 size, __u64 room)
{
	__u64 used = 0;

	while (used + DIRENT_SIZE + sizeof(__u16) <= size) {
		__u16 length = *(const __u16 *)(entries + used + DIRENT_SIZE);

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
		char *type = entries + DIRENT_SIZE + sizeof(length), kept = *type;

		length = *(const __u16 *)(entries + DIRENT_SIZE);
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
			od_say_path(node, node);
			od_hear(&object->listing);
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

	if (task->step && (!od_mutated() || !object || object->kind != OD_OBJECT_DIRECTORY))
		od_answer_from(task, task->step);
	else if (!object || object->kind != OD_OBJECT_DIRECTORY || !object->node)
		task->call.result = object ? -ENOTDIR : -EBADF;
	else if (object->descriptor.open_flags & O_PATH)
		task->call.result = -EBADF;
	else if (object->input && !changed && !object->listing)
		list_recorded(task, object);
	else if (object->second_hand && !object->deviant && !changed)
		task->call.result = 0;
	else
		list_sandbox(task, object);
}
