// SPDX-License-Identifier: MIT
/* Calls that look at or change the file tree. */
#include "kernel/core/hash.h"
#include "kernel/core/key.h"
#include "kernel/core/table_abi.h"
#include "kernel/user/replay/objects.h"

static bool follows_links(const struct od_call *call)
{
	const struct od_row *row = call->row;

	if (row->implied == AT_SYMLINK_NOFOLLOW)
		return false;
	for (int i = 0; i < row->arg_count; i++)
		if (row->args[i].key_mask == AT_SYMLINK_NOFOLLOW)
			return !(call->args[i] & AT_SYMLINK_NOFOLLOW);
	switch (call->number) {
	case __NR_readlink:
	case __NR_readlinkat:
		return false;
	case __NR_chmod:
	case __NR_fchmodat:
	case __NR_truncate:
	case __NR_utime:
	case __NR_utimes:
	case __NR_futimesat:
		return true;
	}
	return row->family != OD_MODIFY;
}

static bool has_path(const struct od_call *call, int arg)
{
	return arg < call->row->arg_count && od_is_path(call->row->args[arg].type) &&
	       od_input(call, arg) && call->inputs[arg].size;
}

static bool follows_link_at(const struct od_call *call, int arg)
{
	if (call->number == __NR_linkat)
		return arg == 1 && call->args[4] & AT_SYMLINK_FOLLOW;
	return follows_links(call);
}

/* Fills in the nodes that the call names, by path or else by descriptor. */
static struct od_object *find_subjects(struct od_task *task, int flags, struct od_node *nodes[2])
{
	const struct od_call *call = &task->call;
	struct od_object *object = NULL;
	int count = 0;

	nodes[0] = nodes[1] = NULL;
	for (int i = 0; i < call->row->arg_count && count < 2; i++) {
		int type = call->row->args[i].type;

		if (has_path(call, i)) {
			if (follows_link_at(call, i))
				object = od_named_object(task, od_input(call, i));
			nodes[count++] = od_resolve_arg(
				task, i, flags | (follows_link_at(call, i) ? OD_FOLLOW : 0));
		} else if (type == OD_ARG_FD || (type == OD_ARG_DIRFD && !has_path(call, i + 1))) {
			object = od_object_at(task, call->args[i]);
			nodes[count++] = od_base_node(task, call->args[i]);
		}
	}
	return object;
}

static long real_base(struct od_task *task, int fd)
{
	struct od_object *object = od_object_at(task, fd);

	if (fd != AT_FDCWD)
		return object ? od_real_fd(object) : -EBADF;
	od_sys(chdir, od_node_path(task->place->cwd));
	return fd;
}

/* Returns NULL if the path's links do not end. */
static const char *real_path(struct od_task *task, int arg, int flags)
{
	bool follows = follows_link_at(&task->call, arg);
	struct od_node *node = od_resolve_arg(task, arg, flags | (follows ? OD_FOLLOW : 0));
	const struct od_object *named =
		follows ? od_named_object(task, od_input(&task->call, arg)) : NULL;

	return named && named->real ? od_real_path(named) : node ? od_node_path(node) : NULL;
}

void od_call_directly(struct od_task *task, int flags)
{
	struct od_call *call = &task->call;
	struct stat status;

	call->result = od_stage(call);
	for (int i = 0; i < call->row->arg_count && !call->result; i++) {
		int type = call->row->args[i].type;

		if (type == OD_ARG_DIRFD && has_path(call, i + 1)) {
			call->passed[i] = AT_FDCWD;
		} else if (type == OD_ARG_FD || type == OD_ARG_DIRFD) {
			call->passed[i] = real_base(task, call->args[i]);
			if ((long)call->passed[i] < 0 && (int)call->args[i] != AT_FDCWD)
				call->result = call->passed[i];
		} else if (has_path(call, i)) {
			call->passed[i] = (__u64)real_path(task, i, flags);
			call->result = call->passed[i] ? 0 : -ELOOP;
		}
	}
	/* unionfs-fuse does not know the flag, and nothing runs in between. */
	if (!call->result && call->number == __NR_renameat2 && call->args[4] == RENAME_NOREPLACE) {
		call->passed[4] = 0;
		call->result = od_sys(lstat, call->passed[3], &status) ? 0 : -EEXIST;
	}
	od_use_umask(task);
	if (!call->result)
		call->result = od_syscall(call->number, call->passed);
	od_measure(call);
}

static bool gives_stat(const struct od_call *call)
{
	return call->number == __NR_stat || call->number == __NR_lstat ||
	       call->number == __NR_fstat || call->number == __NR_newfstatat;
}

/* Everything in the sandbox belongs to its root, which stands for whoever asks. */
static void set_owner(struct od_task *task)
{
	const struct od_buffer *output = od_output(&task->call, OD_SLOT_OTHER);
	struct statx *extended = output ? output->copy : NULL;
	struct stat *plain = (void *)extended;

	if (plain && gives_stat(&task->call))
		plain->st_uid = task->process->uids[1], plain->st_gid = task->process->gids[1];
	else if (extended && task->call.number == __NR_statx)
		extended->stx_uid = task->process->uids[1],
		extended->stx_gid = task->process->gids[1];
}

/* What the program was last told of a file. It may compare that with the answer to another call. */
struct identity {
	const struct od_node *node;
	__u64 device, inode;
	__u32 uid, gid;
};

struct identities {
	struct identity of[4096];
};
OD_SHARED(struct identities, identities);

static struct identity *identity_of(const struct od_node *node)
{
	return &identities->of[od_mix(0, (__u64)node) % od_count(identities->of)];
}

/* Returns false if @step does not describe a file. */
static bool learn_identity(const struct od_task *task, const struct od_step *step,
			   const struct od_node *node)
{
	const struct od_item *item = od_item_of(step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	const struct stat *status = item ? od_item_data(item) : NULL;

	if (!node || !status || item->size != sizeof(*status) || !gives_stat(&task->call))
		return false;
	*identity_of(node) = (struct identity){ node, status->st_dev, status->st_ino,
						status->st_uid, status->st_gid };
	return true;
}

/* A file that the replay has changed is still the file that earlier answers described. */
static void keep_identity(struct od_task *task, const struct od_node *node)
{
	const struct od_buffer *output = od_output(&task->call, OD_SLOT_OTHER);
	const struct identity *known = identity_of(node);
	struct stat *status = output ? output->copy : NULL;

	if (!status || !gives_stat(&task->call) || !node || od_is_replaced(node))
		return;
	if (known->node != node && !learn_identity(task, od_like_step(task), node))
		return;
	status->st_dev = known->device;
	status->st_ino = known->inode;
	status->st_uid = known->uid;
	status->st_gid = known->gid;
}

/* For what has no counterpart in the sandbox. */
static void describe_object(struct od_task *task, const struct od_object *object)
{
	const struct od_descriptor *known = &object->descriptor;
	struct od_call *call = &task->call;
	struct od_buffer *output = od_output(call, OD_SLOT_OTHER);

	call->result = call->flow ? -ENODATA : 0;
	if (!output)
		return;
	od_answer(call, OD_SLOT_OTHER, memset(output->copy, 0, output->room), output->room);
	if (gives_stat(call))
		*(struct stat *)output->copy = (struct stat){ .st_dev = known->device,
							      .st_ino = known->inode,
							      .st_nlink = 1,
							      .st_mode = known->mode,
							      .st_rdev = known->rdev,
							      .st_blksize = OD_PAGE };
	else if (call->number == __NR_statx)
		*(struct statx *)output->copy = (struct statx){ .stx_mask = STATX_BASIC_STATS,
								.stx_ino = known->inode,
								.stx_nlink = 1,
								.stx_mode = known->mode,
								.stx_blksize = OD_PAGE };
}

/* Returns false if the link is no name for something that only the engine knows. */
static bool read_own_link(struct od_task *task)
{
	struct od_call *call = &task->call;
	const char *path = od_input(call, call->number == __NR_readlinkat), *target;
	const struct od_object *object;
	const struct od_node *node;

	if (!path || (call->number != __NR_readlink && call->number != __NR_readlinkat))
		return false;
	object = od_after(path, "/proc/") ? od_named_object(task, path) : NULL;
	node = od_is_own_executable(path, task->process->pid) ? task->process->executable
	       : object					      ? object->node
							      : NULL;
	if (!node)
		return false;
	target = od_node_path(node);
	od_answer(call, OD_SLOT_DATA, target, strlen(target));
	call->result = call->data.moved;
	return true;
}

void od_replay_inspect(struct od_task *task)
{
	const struct od_step *step = task->step;
	struct od_node *nodes[2];
	struct od_object *object;
	bool virtual;

	if (!od_mutated())
		return od_answer_from(task, step);
	object = find_subjects(task, 0, nodes);
	learn_identity(task, step, nodes[0]);
	virtual = object && object->kind != OD_OBJECT_FILE && object->kind != OD_OBJECT_DIRECTORY;
	if (!step && (!nodes[0] || !nodes[0]->written) && (!object || nodes[0] || virtual))
		step = od_like_step(task);
	if (!task->step && read_own_link(task))
		return;
	if (step &&
	    (virtual || (!od_is_tainted(nodes[0]) && (nodes[0] || !object || !object->deviant))))
		return od_answer_from(task, step);
	if (virtual)
		describe_object(task, object);
	else
		od_call_directly(task, OD_FETCH);
	set_owner(task);
	keep_identity(task, nodes[0]);
}

static bool changes_entries(const struct od_call *call)
{
	return !follows_links(call) && call->number != __NR_utimensat &&
	       call->number != __NR_fchmodat2 &&
	       od_find_arg(call->row, OD_ARG_CHANGED_PATH, 0) >= 0;
}

void od_not_repeated(const struct od_call *call, const struct od_node *node, long error)
{
	/* Sockets and devices have no part in the sandbox. */
	if (node && !node->special && error != -EPERM &&
	    (error != -ENOENT || !node->missing || call->row->family == OD_OPEN))
		od_guess("the sandbox could not repeat %s on %s (errno %ld), so its files may "
			 "differ",
			 call->row->name, od_node_path(node), -error);
}

void od_replay_modify(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_node *nodes[2];
	struct od_object *object = find_subjects(task, 0, nodes);
	bool as_recorded = task->step && !od_is_tainted(nodes[0]) && !od_is_tainted(nodes[1]) &&
			   !task->replaced;

	if (object && object->kind != OD_OBJECT_FILE && object->kind != OD_OBJECT_DIRECTORY)
		call->result = 0;
	else if (!as_recorded || !od_result_of(task->step))
		od_call_directly(task, as_recorded ? 0 : OD_FETCH);
	if (as_recorded && !od_result_of(task->step) && call->result)
		od_not_repeated(call, nodes[0], call->result);
	if (as_recorded)
		call->result = od_result_of(task->step);
	if (object && !as_recorded)
		object->deviant = true;
	for (int i = 0; i < 2 && nodes[i] && !call->result; i++) {
		nodes[i]->written = true;
		if (changes_entries(call))
			od_node_changed(nodes[i], as_recorded);
		else if (!as_recorded)
			od_taint(nodes[i]);
	}
	if (nodes[0] && nodes[1] && !call->result)
		od_node_alias(nodes[0], nodes[1]);
}

void od_taint_deleted(struct od_task *task, const struct od_step *step)
{
	char path[OD_PATH_MAX];
	struct od_call call;

	od_call_of(step, &call);
	od_for_each_bit(arg, call.has_input)
	{
		struct od_node *node;

		if (call.row->args[arg].type != OD_ARG_CHANGED_PATH ||
		    call.inputs[arg].size >= sizeof(path))
			continue;
		memcpy(path, call.inputs[arg].bytes, call.inputs[arg].size);
		path[call.inputs[arg].size] = '\0';
		node = od_resolve(task->place->root, od_base_node(task, od_path_base(&call, arg)),
				  path, 0);
		if (node && !node->special)
			od_node_changed(node, false);
	}
}

static void get_directory(struct od_task *task)
{
	const char *path = od_node_path(task->place->cwd);
	const char *inside = od_after(path, od_node_path(task->place->root));
	struct od_call *call = &task->call;

	if (inside && task->place->root != od_root())
		path = *inside ? inside : "/";
	call->result = strlen(path) < call->data.size ? (long)strlen(path) + 1 : -ERANGE;
	if (call->result > 0)
		od_answer(call, OD_SLOT_DATA, path, call->result);
}

static long check_directory(const struct od_node *node)
{
	struct stat status;

	if (!node)
		return -ENOTDIR;
	return od_sys(stat, od_node_path(node), &status) ?: S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
}

void od_replay_directory(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_place *place = task->place;
	struct od_node *nodes[2];
	struct od_object *object;

	if (call->number == __NR_getcwd)
		return od_mutated() ? get_directory(task) : od_answer_from(task, task->step);
	object = find_subjects(task, task->step ? 0 : OD_FETCH, nodes);
	call->result = task->step && !od_is_tainted(nodes[0]) ? od_result_of(task->step)
							      : check_directory(nodes[0]);
	if (call->result)
		return;
	if (call->number == __NR_chroot) {
		place->root = nodes[0] ?: place->root;
		return;
	}
	place->cwd = nodes[0] ?: place->cwd;
	if (call->number == __NR_chdir)
		place->identity = od_path_identity(place->identity, call->inputs[0].bytes,
						   call->inputs[0].size);
	else
		place->identity = object ? object->identity : OD_NO_IDENTITY;
}
