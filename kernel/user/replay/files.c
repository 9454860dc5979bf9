// SPDX-License-Identifier: MIT
/*
 * The contents of files and directories.
 *
 * A file is read from the recording for as long as the program uses it just as it did then.
 * After that, its offset is the program's own, and the bytes come from the stored copy or the
 * sandbox. Writes always go to the sandbox.
 */
#include "kernel/user/maps.h"
#include "kernel/user/replay/objects.h"
#include "kernel/user/replay/overlap.h"

#define DIRENT_SIZE 16

static bool is_as_recorded(const struct od_object *object)
{
	return !od_mutated() || (!object->deviant && !od_is_tainted(object->node));
}

long od_file_bytes(struct od_object *object, __u64 offset, __u64 size, const char **bytes)
{
	int fd;

	if (od_has_blob(object)) {
		*bytes = od_blob_bytes(object->descriptor.file, offset, &size);
		return size;
	}
	fd = od_real_fd(object);
	*bytes = od_room(size);
	return fd < 0 ? fd : od_sys(pread64, fd, *bytes, size, offset);
}

static __u64 recorded_offset(const struct od_step *step)
{
	struct od_call call;

	od_call_of(step, &call);
	return od_io_offset(&call);
}

/* A read that asks for more gets the same bytes only if the file ended there. */
static bool has_same_extent(const struct od_task *task)
{
	const struct od_step *step = task->step;
	__u64 room = task->call.data.size, got = od_result_of(step);
	int number = od_step_event(step)->number;

	if (recorded_offset(step) != od_io_offset(&task->call))
		return false;
	if (od_result_of(step) <= 0 || room == got)
		return true;
	return room > got && (number == __NR_read || number == __NR_pread64) &&
	       got < od_arg_of(step, 2);
}

void od_read_file(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	__u64 offset = od_io_offset(call);
	const char *bytes;

	if (task->step && (!od_mutated() || (is_as_recorded(object) && has_same_extent(task)))) {
		od_answer_from(task, task->step);
	} else if ((object->descriptor.open_flags & O_ACCMODE) == O_WRONLY) {
		call->result = -EBADF;
	} else {
		object->deviant |= offset == OD_NO_OFFSET || task->step;
		call->result =
			od_file_bytes(object, offset == OD_NO_OFFSET ? object->offset : offset,
				      call->data.size, &bytes);
		if (call->result > 0 && od_has_blob(object))
			bytes = memcpy(od_room(call->result), bytes, call->result);
		if (call->result > 0)
			od_answer(call, OD_SLOT_DATA, bytes, call->result);
	}
	if (call->result > 0 && offset == OD_NO_OFFSET)
		object->offset += call->result;
}

long od_write_file(struct od_task *task, struct od_object *object, const char *bytes, __u64 size,
		   __u64 offset)
{
	int flags = object->descriptor.open_flags;
	long result;

	if (!task->step || task->replaced ||
	    (od_mutated() &&
	     (object->deviant || (task->call.flow && offset != recorded_offset(task->step))))) {
		object->deviant = true;
		od_taint(object->node);
	}
	if (!object->real)
		return task->step ? (long)size : -EBADF;
	if (od_defer_write(task, object, bytes, size, offset))
		return size;
	if (!task->step && !od_world->live)
		od_check_room(size);
	result = od_sys(pwritev2, object->real, (&(struct iovec){ (void *)bytes, size }), 1,
			offset == OD_NO_OFFSET ? object->offset : offset, 0,
			flags & O_APPEND ? RWF_APPEND : 0);
	if (result < 0 ? result != -EBADF && result != -EFBIG && result != -EINVAL
		       : result != (long)size)
		od_end(OD_END_FAILED,
		       "the sandbox has no room for what the program writes (errno %ld)",
		       result < 0 ? -result : ENOSPC);
	if (result > 0 && offset == OD_NO_OFFSET)
		object->offset = flags & O_APPEND && flags & O_RDWR
					 ? (__u64)od_sys(lseek, object->real, 0, SEEK_END)
					 : object->offset + result;
	return result;
}

static long seek_file(struct od_object *object, __s64 distance, int whence)
{
	__u64 size = ~0ul;
	int fd;

	if (whence == SEEK_CUR && object->descriptor.open_flags & O_APPEND && object->offset)
		whence = SEEK_END;
	if (whence == SEEK_SET || whence == SEEK_CUR) {
		distance += whence == SEEK_CUR ? object->offset : 0;
		return distance < 0 ? -EINVAL : distance;
	}
	if (whence == SEEK_END && od_has_blob(object)) {
		od_blob_bytes(object->descriptor.file, 0, &size);
		return distance + (__s64)size < 0 ? -EINVAL : distance + (__s64)size;
	}
	fd = od_real_fd(object);
	return fd < 0 ? fd : od_sys(lseek, fd, distance, whence);
}

void od_replay_seek(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	struct od_call *call = &task->call;
	bool same = task->step && call->args[1] == od_arg_of(task->step, 1);

	if (same && (!object || object->kind != OD_OBJECT_FILE || is_as_recorded(object)))
		call->result = od_result_of(task->step);
	else if (!object)
		call->result = -EBADF;
	else if (object->kind == OD_OBJECT_FILE)
		call->result = seek_file(object, call->args[1], call->args[2]);
	else if (object->kind == OD_OBJECT_DIRECTORY)
		call->result = call->args[2] == SEEK_SET ? call->args[1] : object->offset;
	else
		call->result = object->flags & OD_OBJECT_DISCARDS ? 0 : -ESPIPE;
	if (!object || call->result < 0)
		return;
	if (!same && object->offset != (__u64)call->result) {
		object->deviant = true;
		object->input = object->kind == OD_OBJECT_DIRECTORY ? 0 : object->input;
	}
	object->offset = call->result;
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
	const char *path = od_node_path(object->node);
	long size;

	if (!object->listing || !object->offset) {
		if (object->listing)
			od_sys(close, object->listing);
		object->listing = od_list_proc(task, object->node);
		if (!object->listing) {
			od_say(OD_SAY_LISTING, 0, path, strlen(path));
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
	bool changed = object && object->node &&
		       (object->node->listing_tainted || od_is_tainted(object->node));

	if (task->step && (!od_mutated() || !object || object->kind != OD_OBJECT_DIRECTORY))
		od_answer_from(task, task->step);
	else if (!object || object->kind != OD_OBJECT_DIRECTORY || !object->node)
		task->call.result = object ? -ENOTDIR : -EBADF;
	else if (object->input && !changed && !object->listing)
		list_recorded(task, object);
	else if (object->second_hand && !object->deviant && !changed)
		task->call.result = 0;
	else
		list_sandbox(task, object);
}

/* The kernel writes through that file whatever the protection. */
static void force(__u64 address, const char *bytes, __u64 size)
{
	const struct od_mapping *mapping = od_maps_find(address);

	if (!mapping || !od_poke(address, bytes, size) ||
	    od_sys(mprotect, od_page_down(address), OD_PAGE, OD_READ_WRITE))
		return;
	od_poke(address, bytes, size);
	od_sys(mprotect, od_page_down(address), OD_PAGE, mapping->protection);
}

bool od_write_own_memory(struct od_task *task, struct od_object *object, const char *bytes,
			 __u64 size, __u64 offset)
{
	__u64 address = offset == OD_NO_OFFSET ? object->offset : offset;

	if (!object->node || !object->node->special || !od_equal(object->node->name, "mem") ||
	    !od_is_own_entry(od_node_path(object->node), task->process->pid, "/mem"))
		return false;
	for (__u64 done = 0, step; done < size; done += step) {
		step = od_min(size - done, OD_PAGE - (address + done) % OD_PAGE);
		force(address + done, bytes + done, step);
	}
	object->offset += offset == OD_NO_OFFSET ? size : 0;
	return true;
}
