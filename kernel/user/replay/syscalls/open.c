// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/open.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/syscalls/metadata.h"
#include "kernel/user/replay/syscalls/modify.h"
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/world/fs/deleted.h"
#include "kernel/user/replay/world/fs/hollow.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/procfs.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/fs/subjects.h"
#include "kernel/user/replay/world/io/fifos.h"
#include "kernel/user/replay/world/objects/arguments.h"
#include "kernel/user/replay/world/objects/objects.h"

/* The sandbox's descriptors are the engine's, which has no use for the rest. */
#define REAL_FLAGS (O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_TMPFILE | O_NOFOLLOW | O_PATH)
/* With these, a call may do or give something else. */
#define DECISIVE_FLAGS (O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_TMPFILE | O_PATH | O_DIRECT)

static int path_arg(const struct od_call *call)
{
	return call->number == __NR_openat;
}

static __u32 mode_of(const struct od_call *call)
{
	int arg = od_find_arg(call->row, OD_ARG_MODE, 0);

	return arg < 0 ? 0 : call->args[arg] & 07777;
}

/* Whether the current call would give a new file the recorded mode. */
static bool has_same_mode(const struct od_task *task)
{
	struct od_call recorded;

	od_call_of(task->step, &recorded);
	return mode_of(&task->call) == mode_of(&recorded) && !od_has_other_umask(task);
}

static struct od_inode *make_inode(struct od_task *task, struct od_node *node, bool nameless)
{
	struct od_inode *inode =
		od_inode_make(task, nameless ? node : node->parent, S_IFREG | mode_of(&task->call));
	bool as_recorded = task->step && od_result_of(task->step) >= 0;

	task->replaced |= as_recorded && od_mutated() && !has_same_mode(task);
	if (task->replaced)
		od_taint_access(inode);
	if (!nameless) {
		od_inode_name(node, inode);
		od_node_changed(node, as_recorded);
	}
	return inode;
}

/* Sets *@inode to the file's, or NULL. */
static int open_for_real(struct od_task *task, struct od_node *node, int flags,
			 struct od_inode **inode)
{
	int arg = path_arg(&task->call), fd;
	const struct od_object *named = od_named_object(task, od_input(&task->call, arg));
	bool nameless = (flags & O_TMPFILE) == O_TMPFILE;
	bool creates = flags & O_CREAT && !(flags & O_PATH) && node->missing;
	const char *path =
		named && named->real ? od_real_path(named) : od_path_as_given(task, arg, node);

	od_use_umask(task);
	fd = od_sys(open, path, (flags & REAL_FLAGS) | O_NONBLOCK, mode_of(&task->call));
	*inode = od_subject(node, named);
	if (fd < 0 || flags & O_PATH)
		return fd;
	if ((creates || nameless) && *inode)
		*inode = make_inode(task, node, nameless);
	else if (flags & O_TRUNC)
		od_note_write(task, *inode, 0, OD_SPAN_END);
	else if (od_world->live && (flags & O_ACCMODE) == O_RDWR)
		od_fill(*inode);
	if (flags & (O_ACCMODE | O_TRUNC))
		node->written = true;
	if (task->step ? task->replaced : flags & O_TRUNC)
		od_taint(node);
	return fd;
}

/* Notes which recorded file, and which recorded entries, the open in @step found. */
static void recognize(struct od_inode *inode, const struct od_step *step)
{
	const struct od_descriptor *descriptor = od_bytes_of(step, OD_ITEM_DESCRIPTOR, 0);
	const struct od_plan_object *objects = od_section_of(struct od_plan_object, objects);

	if (!inode || !descriptor || !step->link_count)
		return;
	inode->device = descriptor->device;
	inode->number = descriptor->inode;
	if (S_ISDIR(descriptor->mode) && !inode->entries)
		inode->entries = objects[od_step_links(step)->object].first_input;
}

static void describe(struct od_object *object, const struct od_descriptor *descriptor)
{
	object->descriptor = *descriptor;
	if (!S_ISCHR(descriptor->mode))
		return;
	object->random =
		descriptor->rdev == OD_DEVICE_RANDOM || descriptor->rdev == OD_DEVICE_URANDOM;
	object->zeros = descriptor->rdev == OD_DEVICE_ZERO;
}

static struct od_object *open_as_recorded(struct od_task *task, const struct od_step *step,
					  struct od_node *node, int flags)
{
	const struct od_descriptor *descriptor = od_bytes_of(step, OD_ITEM_DESCRIPTOR, 0);
	struct od_object *object = od_linked_object(step, 0, OD_OBJECT_STREAM);

	if (object->opened || !descriptor)
		return object;
	describe(object, descriptor);
	object->descriptor.open_flags = od_kept_flags(flags);
	object->node = node;
	object->inode = od_subject(node, NULL);
	/* It may be gone, or another file, by the time that it is needed. */
	if (node && object->kind == OD_OBJECT_FILE &&
	    (flags & (O_ACCMODE | O_CREAT | O_TRUNC) || object->flags & OD_OBJECT_WRITTEN)) {
		int fd = open_for_real(task, node, flags & ~O_EXCL, &object->inode);

		object->real = od_max(fd, 0);
		if (fd < 0 && flags & O_ACCMODE)
			od_not_repeated(&task->call, node, fd);
	}
	recognize(object->inode, step);
	if (object->inode) {
		object->inode->opened = od_position(step);
		object->inode->was_stored |= !!descriptor->file;
	}
	return object;
}

/* A path that is no file in the sandbox gives what it gave when the recorded run opened it. */
static struct od_object *open_like(struct od_task *task, const struct od_step *step,
				   struct od_node *node)
{
	const struct od_descriptor *descriptor = od_bytes_of(step, OD_ITEM_DESCRIPTOR, 0);
	const struct od_plan_object *recorded;
	struct od_object *object;
	__u32 number;

	if (!descriptor || !step->link_count)
		return NULL;
	number = od_step_links(step)->object;
	recorded = &od_section_of(struct od_plan_object, objects)[number];
	if (recorded->kind != OD_OBJECT_STREAM || od_is_kept_in_proc(node))
		return NULL;
	if (od_is_done(od_position(step)) && !od_object(number)->opened)
		return open_as_recorded(task, step, node, od_open_flags(&task->call));
	object = od_object_new(OD_OBJECT_STREAM);
	describe(object, descriptor);
	object->flags = recorded->flags;
	object->second_hand = true;
	if (S_ISREG(descriptor->mode))
		object->input = object->first_input = recorded->first_input;
	if (descriptor->open_flags & O_ACCMODE && !(object->flags & OD_OBJECT_DISCARDS))
		od_new_output(object, od_node_path(node));
	return object;
}

/* Something outside may have changed a file since the replay began. Its last open saw that. */
static struct od_object *open_stored(struct od_inode *inode, int flags)
{
	const struct od_descriptor *descriptor =
		inode ? od_bytes_of(od_step_at(inode->opened), OD_ITEM_DESCRIPTOR, 0) : NULL;
	struct od_object *object;

	if (!descriptor || !inode->node || inode->altered || flags & (DECISIVE_FLAGS | O_ACCMODE))
		return NULL;
	if (!descriptor->file && inode->was_stored && !inode->node->written &&
	    !(descriptor->open_flags & O_PATH))
		od_guess("%s as it began, though something outside had changed it by then",
			 od_node_path(inode->node));
	if (!descriptor->file)
		return NULL;
	object = od_object_new(OD_OBJECT_FILE);
	describe(object, descriptor);
	object->descriptor.open_flags = od_kept_flags(flags);
	object->inode = inode;
	return object;
}

static struct od_object *object_for_real(const struct od_step *step, int fd, int flags)
{
	const struct od_plan_object *objects = od_section_of(struct od_plan_object, objects);
	enum od_object_kind kind;
	struct od_object *object;
	struct stat status;

	od_sys(fstat, fd, &status);
	kind = S_ISREG(status.st_mode)	 ? OD_OBJECT_FILE
	       : S_ISDIR(status.st_mode) ? OD_OBJECT_DIRECTORY
					 : OD_OBJECT_STREAM;
	if (step && (!step->link_count || objects[od_step_links(step)->object].kind != kind))
		step = NULL;
	object = od_linked_object(step, 0, kind);
	describe(object, &(struct od_descriptor){ 0, od_kept_flags(flags), status.st_mode, 0, 0,
						  status.st_rdev, status.st_dev, status.st_ino });
	object->diverged = true;
	object->input = 0;
	if (kind == OD_OBJECT_FILE) {
		object->real = fd;
		return object;
	}
	object->flags |= kind == OD_OBJECT_STREAM ? OD_OBJECT_DISCARDS : 0;
	object->second_hand = true;
	od_sys(close, fd);
	return object;
}

static int resolve_flags(int flags)
{
	return flags & O_NOFOLLOW || (flags & O_CREAT && flags & O_EXCL) ? 0 : OD_FOLLOW;
}

/* Whether the current call asks what @step did, as far as that matters for its path. */
static bool has_same_flags(struct od_task *task, const struct od_step *step)
{
	const struct od_node *last;
	struct od_call recorded;
	int changed;

	od_call_of(step, &recorded);
	changed = od_open_flags(&task->call) ^ od_open_flags(&recorded);
	last = changed & O_NOFOLLOW ? od_resolve_arg(task, path_arg(&task->call), 0) : NULL;
	return !(changed & DECISIVE_FLAGS) && !(last && last->target);
}

static bool is_fifo(struct od_node *node)
{
	struct od_access access;

	return od_access_of(node, &access) && S_ISFIFO(access.mode);
}

/* Whether an added open is of a FIFO, and stands for no recorded one. */
static bool is_new_fifo_end(const struct od_step *like, struct od_node *node, int flags)
{
	if (flags & (O_PATH | O_EXCL | O_DIRECTORY) || node->special || !is_fifo(node))
		return false;
	return !like || !like->link_count ||
	       (od_is_done(od_position(like)) && od_object(od_step_links(like)->object)->opened);
}

static bool named_by_descriptor(const struct od_task *task, int arg)
{
	return od_named_object(task, od_input(&task->call, arg));
}

static long open_anew(struct od_task *task, int arg, int flags, struct od_object **opened)
{
	const struct od_step *like = task->step ? NULL : od_like_step(task);
	struct od_node *node = od_resolve_arg(task, arg, OD_FETCH | resolve_flags(flags));
	struct od_inode *inode;
	int fd;

	if (!task->call.inputs[arg].size)
		return -ENOENT;
	if (!node)
		return od_path_error(task, arg);
	if (like && !is_new_fifo_end(like, node, flags) && !od_is_tainted(node) && !node->written) {
		if (od_result_of(like) < 0 && !od_is_interrupted(od_result_of(like)) &&
		    has_same_flags(task, like) && od_holds_now(like, node))
			return od_result_of(like);
		if (!(flags & O_EXCL))
			*opened = open_like(task, like, node);
	}
	if (!*opened && !task->step && !od_is_tainted(node) && !node->target &&
	    ((const char *)od_input(&task->call, arg))[task->call.inputs[arg].size - 1] != '/')
		*opened = open_stored(od_subject(node, NULL), flags);
	if (!*opened && is_new_fifo_end(NULL, node, flags))
		return od_open_fifo(task, od_inode_of(node), flags, opened);
	if (!*opened) {
		inode = NULL;
		fd = node->special && !named_by_descriptor(task, arg)
			     ? od_open_special(task, node, flags)
			     : open_for_real(task, node, flags, &inode);
		if (fd < 0)
			return fd;
		*opened = object_for_real(task->step, fd, flags);
		(*opened)->inode = inode;
		/* Older recordings say only in their steps which file a path was. */
		if (inode && inode->origin == node &&
		    ((*opened)->kind == OD_OBJECT_DIRECTORY ||
		     (od_is_hollow(inode) && !inode->number)))
			recognize(inode, task->step ?: like);
		if (node->special && (*opened)->kind == OD_OBJECT_FILE)
			(*opened)->descriptor.flags = OD_DESCRIPTOR_SYNTHETIC;
	}
	(*opened)->node = node;
	(*opened)->identity = od_identify_arg(task, arg);
	return 0;
}

/* Whatever was written to it, only the recording has bytes for that reader. */
static bool reads_fifo(const struct od_step *step, struct od_node *node, int flags)
{
	const struct od_descriptor *descriptor = od_bytes_of(step, OD_ITEM_DESCRIPTOR, 0);

	return descriptor && S_ISFIFO(descriptor->mode) && !(flags & O_ACCMODE) && node &&
	       is_fifo(node);
}

void od_replay_open(struct od_task *task)
{
	struct od_call *call = &task->call;
	int arg = path_arg(call), flags = od_open_flags(call);
	const struct od_step *step = task->step;
	struct od_object *object = od_named_object(task, od_input(call, arg) ?: "");
	struct od_node *node = od_resolve_arg(task, arg, resolve_flags(flags));

	/* Such as a log file that is a link to /dev/stdout. */
	if (!object && !step && node && node->special)
		object = od_named_object(task, od_node_path(node));
	if (step && node && od_was_rotated(step, node))
		od_rotate(node);
	call->result = 0;
	task->replaced |= step && od_mutated() && !has_same_flags(task, step);
	if (step && !task->replaced &&
	    (!od_is_tainted(node) || od_fails_regardless(step) || reads_fifo(step, node, flags))) {
		call->result = od_result_of(step);
		if (call->result >= 0 &&
		    (!object || !od_mutated() || object->kind == OD_OBJECT_FILE))
			object = open_as_recorded(task, step, node, flags);
	} else if (!object || object->kind == OD_OBJECT_FILE) {
		object = NULL;
		call->result = open_anew(task, arg, flags, &object);
		if (call->result < 0 && step && od_result_of(step) >= 0)
			od_taint_deleted(task, step);
	}
	if (call->result < 0)
		return;
	call->result =
		od_install(task, object, step ? od_result_of(step) : -1, 0, flags & O_CLOEXEC);
	if (od_saving() && call->result >= 0)
		od_draft_value(&task->draft, OD_ITEM_DESCRIPTOR, 0,
			       od_descriptor_at(task, call->result));
}
