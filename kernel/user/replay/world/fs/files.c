// SPDX-License-Identifier: MIT
/*
 * The contents of files.
 *
 * A file is read from the recording for as long as the program uses it just as it did then.
 * After that, its offset is the program's own, and the bytes come from the stored copy or the
 * sandbox. Writes always go to the sandbox.
 */
#include "kernel/user/replay/world/fs/files.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/appends.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/base/spool.h"
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/world/fs/deferred.h"
#include "kernel/user/replay/world/fs/hollow.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/procfs.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/fs/subjects.h"
#include "kernel/user/replay/world/objects/objects.h"

#define SECTOR 512

static bool is_as_recorded(const struct od_object *object)
{
	return !od_mutated() || (!object->diverged && !od_is_tainted(object->node) &&
				 !od_is_tainted(od_node_of(object)));
}

bool od_is_mistaken(struct od_object *object, __u32 recorded)
{
	struct od_object *other = od_live_object(recorded);

	if (!od_mutated() || !recorded || object->number == recorded)
		return false;
	if (other)
		other->diverged = true;
	return object->diverged = true;
}

static bool allows(const struct od_object *object, int access)
{
	int flags = object->descriptor.open_flags;

	return !(flags & O_PATH) &&
	       ((flags & O_ACCMODE) == access || (flags & O_ACCMODE) == O_RDWR);
}

/* What Linux says to the offset and the buffer of a read or write that was not recorded. */
static long check_extent(const struct od_call *call, const struct od_object *object)
{
	bool names_offset = call->number == __NR_pread64 || call->number == __NR_pwrite64 ||
			    call->number == __NR_preadv || call->number == __NR_pwritev;
	bool is_plain = call->row->args[2].type == OD_ARG_LONG;
	__u64 offset = od_io_offset(call);

	if ((__s64)offset < 0 && (names_offset || offset != OD_NO_OFFSET))
		return -EINVAL;
	offset = offset == OD_NO_OFFSET ? object->offset : offset;
	if (object->descriptor.open_flags & O_DIRECT &&
	    (offset | call->data.size | (is_plain ? call->args[1] : 0)) % SECTOR)
		return -EINVAL;
	return 0;
}

long od_file_bytes(struct od_object *object, __u64 offset, __u64 size, const char **bytes)
{
	char *room;
	long got;
	int fd;

	if (!allows(object, O_RDONLY))
		return -EBADF;
	if (od_has_blob(object)) {
		*bytes = od_blob_bytes(object->descriptor.file, offset, &size);
		return size;
	}
	fd = od_real_fd(object);
	*bytes = room = od_room(size);
	got = fd < 0 ? fd : od_sys(pread64, fd, room, size, offset);
	if (got > 0)
		od_complete_read(object->inode, room, offset, got);
	return got;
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
	if (number != __NR_read && number != __NR_pread64)
		return od_result_of(step) <= 0 || room == got;
	if (od_result_of(step) < 0)
		return room == od_arg_of(step, 2) || od_fails_regardless(step);
	return room == got || (room > got && got < od_arg_of(step, 2));
}

void od_read_file(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	__u64 offset = od_io_offset(call);
	const char *bytes;

	if (task->step && !od_is_mistaken(object, task->step->object) &&
	    (!od_mutated() || (is_as_recorded(object) && has_same_extent(task)))) {
		od_answer_from(task, task->step);
	} else {
		object->diverged |= offset == OD_NO_OFFSET || task->step;
		call->result =
			check_extent(call, object)
				?: od_file_bytes(object,
						 offset == OD_NO_OFFSET ? object->offset : offset,
						 call->data.size, &bytes);
		if (call->result > 0 && od_has_blob(object))
			bytes = memcpy(od_room(call->result), bytes, call->result);
		if (call->result > 0)
			od_answer(call, OD_SLOT_DATA, bytes, call->result);
	}
	if (call->result > 0 && offset == OD_NO_OFFSET)
		object->offset += call->result;
}

/* Whether a changed program's write goes where the recorded one went. */
static bool has_same_place(const struct od_task *task, struct od_object *object, __u64 offset)
{
	const struct od_step *step = task->step;
	const struct od_plan_object *objects = od_section_of(struct od_plan_object, objects);
	const struct od_descriptor *opened;

	if (od_is_mistaken(object, task->call.flow ? step->object : step->second) ||
	    object->diverged)
		return false;
	opened = od_bytes_of(od_step_at(objects[object->number].created), OD_ITEM_DESCRIPTOR, 0);
	if (opened && (opened->open_flags ^ object->descriptor.open_flags) & O_APPEND)
		return false;
	return !task->call.flow || offset == recorded_offset(step);
}

static bool can_wait(const struct od_task *task, const struct od_object *object)
{
	return task->step && object->inode && !object->inode->mapped && !od_hooks.write_file &&
	       (object->descriptor.open_flags & (O_ACCMODE | O_APPEND)) == (O_WRONLY | O_APPEND) &&
	       task->process->limits[RLIMIT_FSIZE].rlim_cur == RLIM64_INFINITY;
}

long od_write_file(struct od_task *task, struct od_object *object, const char *bytes, __u64 size,
		   __u64 offset)
{
	int flags = object->descriptor.open_flags;
	__u64 start = flags & O_APPEND	       ? OD_SPAN_END
		      : offset == OD_NO_OFFSET ? object->offset
					       : offset;
	long result;

	if (!task->step || (od_mutated() && !has_same_place(task, object, offset)) ||
	    task->replaced) {
		object->diverged = true;
		od_taint(object->node);
		od_taint(od_node_of(object));
		result = !allows(object, O_WRONLY) ? -EBADF
			 : task->call.flow	   ? check_extent(&task->call, object)
						   : 0;
		if (result)
			return result;
	}
	if (od_write_proc(task, object->node, bytes, size))
		return size;
	if (!object->real)
		return task->step ? (long)size : -EBADF;
	od_note_write(task, object->inode, start, od_min(start + size, OD_SPAN_END));
	if (od_defer_write(task, object, bytes, size, offset))
		return size;
	if (can_wait(task, object) && od_hold_append(object->inode, object->real, bytes, size))
		return size;
	od_write_appends();
	if (!task->step && !od_world->live)
		od_check_room(size);
	result = od_sys(pwritev2, object->real, (&(struct iovec){ (void *)bytes, size }), 1,
			offset == OD_NO_OFFSET ? object->offset : offset, 0,
			flags & O_APPEND ? RWF_APPEND : 0);
	if (!od_world->live &&
	    (result < 0 ? result != -EBADF && result != -EFBIG && result != -EINVAL
			: result != (long)size))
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

	if (object->descriptor.open_flags & O_PATH)
		return -EBADF;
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
	if (fd < 0 || (whence != SEEK_DATA && whence != SEEK_HOLE) || !od_is_hollow(object->inode))
		return fd < 0 ? fd : od_sys(lseek, fd, distance, whence);
	/* Its holes are not the file's, and a file system need report none. */
	size = od_sys(lseek, fd, 0, SEEK_END);
	return (__u64)distance >= size ? -ENXIO : whence == SEEK_DATA ? distance : (long)size;
}

/* A file of /proc or /sys has no size, and gives its text again once it is rewound. */
static long seek_generated(struct od_object *object, __s64 distance, __u32 whence)
{
	long offset = distance + (whence == SEEK_CUR ? (long)object->offset : 0);

	if (whence > SEEK_CUR || offset < 0)
		return -EINVAL;
	if (whence == SEEK_CUR && !distance)
		return offset;
	if (offset && (__u64)offset != object->offset)
		od_guess("a file of /proc or /sys reads on as recorded after a seek to %ld",
			 offset);
	if (offset)
		return offset;
	if (object->second_hand || !object->input)
		object->input = object->first_input;
	object->consumed = 0;
	object->drained = false;
	return 0;
}

void od_replay_seek(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	struct od_call *call = &task->call;
	bool same = task->step && call->args[1] == od_arg_of(task->step, 1);

	if (task->step && object && object->kind == OD_OBJECT_FILE) {
		od_is_mistaken(object, task->step->object);
		object->diverged |= !same;
	}
	if (same && (!object || object->kind != OD_OBJECT_FILE || is_as_recorded(object)))
		call->result = od_result_of(task->step);
	else if (!object)
		call->result = -EBADF;
	else if ((__u32)call->args[2] > SEEK_MAX)
		call->result = -EINVAL;
	else if (object->kind == OD_OBJECT_FILE)
		call->result = seek_file(object, call->args[1], call->args[2]);
	else if (object->kind == OD_OBJECT_DIRECTORY)
		call->result = call->args[2] == SEEK_SET ? call->args[1] : object->offset;
	else if (object->flags & OD_OBJECT_DISCARDS || object->random || object->zeros ||
		 !(object->descriptor.mode & S_IFMT))
		call->result = 0;
	else if (S_ISREG(object->descriptor.mode) && (object->node || object->second_hand))
		call->result = seek_generated(object, call->args[1], call->args[2]);
	else
		call->result = -ESPIPE;
	if (!object || call->result < 0)
		return;
	if (!same && object->offset != (__u64)call->result) {
		object->diverged = true;
		object->input = object->kind == OD_OBJECT_DIRECTORY ? 0 : object->input;
	}
	object->offset = call->result;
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

	od_write_proc(task, object->node, bytes, size);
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
