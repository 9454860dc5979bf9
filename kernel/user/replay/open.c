// SPDX-License-Identifier: MIT
/* Opens paths. A file that the recording answers for is opened in the sandbox only if need be. */
#include "kernel/user/replay/objects.h"

/* The sandbox's descriptors are the engine's, which has no use for the rest. */
#define REAL_FLAGS (O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_TMPFILE | O_NOFOLLOW | O_PATH)

void od_use_umask(const struct od_task *task)
{
	static __u32 real = ~0u;

	if (real != task->place->umask)
		od_sys(umask, real = task->place->umask);
}

bool od_has_blob(const struct od_object *object)
{
	return object->descriptor.file && !object->real && !od_is_tainted(object->node);
}

int od_real_fd(struct od_object *object)
{
	int fd;

	if (object->real || !object->node)
		return object->real ?: -EBADF;
	od_resolve(od_root(), od_root(), od_node_path(object->node), OD_FETCH);
	fd = od_sys(open, od_node_path(object->node), O_RDONLY | O_NONBLOCK);
	object->real = od_max(fd, 0);
	if (fd >= 0)
		od_fetch_contents(object->node, fd);
	return fd;
}

const char *od_real_path(const struct od_object *object)
{
	char *path = od_room(32);

	od_format(path, 32, "/proc/self/fd/%d", object->real);
	return path;
}

static int open_for_real(struct od_task *task, struct od_node *node, int flags)
{
	int mode = od_find_arg(task->call.row, OD_ARG_MODE, 0), fd;
	const struct od_object *named =
		od_named_object(task, od_input(&task->call, task->call.number == __NR_openat));
	bool creates = flags & O_CREAT && node->missing;
	const char *path = named && named->real ? od_real_path(named) : od_node_path(node);

	od_use_umask(task);
	fd = od_sys(open, path, (flags & REAL_FLAGS) | O_NONBLOCK,
		    mode < 0 ? 0 : task->call.args[mode]);
	if (fd >= 0 && creates)
		od_node_changed(node, task->step);
	if (fd >= 0 && (flags & O_ACCMODE) != O_WRONLY && !(flags & O_PATH))
		od_fetch_contents(node, fd);
	if (fd >= 0 && flags & (O_ACCMODE | O_TRUNC))
		node->written = true;
	if (fd >= 0 && (task->step ? task->replaced : flags & O_TRUNC))
		od_taint(node);
	return fd;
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
	/* It may be gone, or another file, by the time that it is needed. */
	if (node && object->kind == OD_OBJECT_FILE &&
	    (flags & (O_ACCMODE | O_CREAT | O_TRUNC) || object->flags & OD_OBJECT_WRITTEN)) {
		int fd = open_for_real(task, node, flags & ~O_EXCL);

		object->real = od_max(fd, 0);
		if (fd < 0 && flags & O_ACCMODE)
			od_not_repeated(&task->call, node, fd);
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
	if (recorded->kind != OD_OBJECT_STREAM || od_equal(node->name, "maps"))
		return NULL;
	if (od_is_done(od_position(step)) && !od_object(number)->opened)
		return open_as_recorded(task, step, node, od_open_flags(&task->call));
	object = od_object_new(OD_OBJECT_STREAM);
	describe(object, descriptor);
	object->flags = recorded->flags;
	object->second_hand = true;
	if (S_ISREG(descriptor->mode))
		object->input = recorded->first_input;
	if (descriptor->open_flags & O_ACCMODE && !(object->flags & OD_OBJECT_DISCARDS))
		od_new_output(object, od_node_path(node));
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
	object->deviant = true;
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

static long open_anew(struct od_task *task, int arg, int flags, struct od_object **opened)
{
	const struct od_step *like = task->step ? NULL : od_like_step(task);
	struct od_node *node =
		od_resolve_arg(task, arg, OD_FETCH | (flags & O_NOFOLLOW ? 0 : OD_FOLLOW));
	int fd;

	if (!task->call.inputs[arg].size)
		return -ENOENT;
	if (!node)
		return -ELOOP;
	if (like && !od_is_tainted(node) && !node->written) {
		if (od_result_of(like) < 0 && !od_is_interrupted(od_result_of(like)))
			return od_result_of(like);
		*opened = open_like(task, like, node);
	}
	if (!*opened) {
		fd = flags & O_ACCMODE ? 0 : od_open_proc(task, node);
		if (!fd && node->special && !od_after(od_node_path(node), "/dev/"))
			od_guess("%s, as the sandbox has it", od_node_path(node));
		fd = fd ?: open_for_real(task, node, flags);
		if (fd < 0)
			return fd;
		*opened = object_for_real(task->step, fd, flags);
		if (node->special && (*opened)->kind == OD_OBJECT_FILE)
			(*opened)->descriptor.flags = OD_DESCRIPTOR_SYNTHETIC;
	}
	(*opened)->node = node;
	(*opened)->identity = od_identify_arg(task, arg);
	return 0;
}

void od_replay_open(struct od_task *task)
{
	struct od_call *call = &task->call;
	int arg = call->number == __NR_openat, flags = od_open_flags(call);
	const struct od_step *step = task->step;
	struct od_object *object = od_named_object(task, od_input(call, arg) ?: "");
	struct od_node *node = od_resolve_arg(task, arg, flags & O_NOFOLLOW ? 0 : OD_FOLLOW);

	/* Such as a log file that is a link to /dev/stdout. */
	if (!object && !step && node && node->special)
		object = od_named_object(task, od_node_path(node));
	call->result = 0;
	if (step && !task->replaced && !od_is_tainted(node)) {
		call->result = od_result_of(step);
		if (call->result >= 0 &&
		    (!object || !od_mutated() || object->kind == OD_OBJECT_FILE))
			object = open_as_recorded(task, step, node, flags);
	} else if (!object || object->kind == OD_OBJECT_FILE) {
		object = NULL;
		call->result = open_anew(task, arg, flags, &object);
	}
	if (call->result < 0)
		return;
	call->result =
		od_install(task, object, step ? od_result_of(step) : -1, 0, flags & O_CLOEXEC);
	if (od_saving() && call->result >= 0)
		od_draft_value(&task->draft, OD_ITEM_DESCRIPTOR, 0,
			       od_descriptor_at(task, call->result));
}
