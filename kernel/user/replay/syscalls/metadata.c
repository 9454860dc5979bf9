// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/metadata.h"
#include "kernel/core/key.h"
#include "kernel/core/table_abi.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/procfs.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/fs/subjects.h"
#include "kernel/user/replay/world/fs/sysfs.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <asm/statfs.h>
#include <linux/limits.h>
#include <linux/magic.h>

static long real_base(struct od_task *task, int fd)
{
	struct od_object *object = od_object_at(task, fd);

	/* A directory may be made anew in order to be renamed. */
	if (object && object->kind == OD_OBJECT_DIRECTORY && object->real) {
		od_sys(close, object->real);
		object->real = 0;
	}
	if (fd != AT_FDCWD)
		return object ? od_real_fd(object) : -EBADF;
	od_sys(chdir, od_node_path(task->place->cwd));
	return fd;
}

bool od_holds_now(const struct od_step *like, struct od_node *node)
{
	long result = od_result_of(like);

	if (node->special || od_fails_regardless(like) || result == -EACCES || result == -EPERM)
		return true;
	for (const struct od_node *step = node; step; step = step->parent)
		if (step->written)
			return false;
	return !(od_facts_of(od_inode_of(node))->flags & OD_FILE_CHANGED);
}

void od_call_directly(struct od_task *task, int flags)
{
	struct od_call *call = &task->call;
	struct stat status;

	call->result = od_stage(call);
	for (int i = 0; i < call->row->arg_count && !call->result; i++) {
		int type = call->row->args[i].type;

		if (type == OD_ARG_DIRFD && od_has_path(call, i + 1)) {
			call->passed[i] = AT_FDCWD;
		} else if (type == OD_ARG_FD || type == OD_ARG_DIRFD) {
			call->passed[i] = real_base(task, call->args[i]);
			if ((long)call->passed[i] < 0 && (int)call->args[i] != AT_FDCWD)
				call->result = call->passed[i];
		} else if (od_has_path(call, i)) {
			call->passed[i] = (__u64)od_sandbox_path(task, i, flags);
			call->result = call->passed[i] ? 0 : od_path_error(task, i);
		}
	}
	/* unionfs-fuse does not know the flag, and nothing runs in between. */
	if (!call->result && call->number == __NR_renameat2 && call->args[4] == RENAME_NOREPLACE) {
		call->passed[4] = 0;
		call->result = od_sys(lstat, call->passed[3], &status) ? 0 : -EEXIST;
	}
	/* The sandbox cannot make devices. An empty file stands for one. */
	if (call->number == __NR_mknod || call->number == __NR_mknodat) {
		__u64 *mode = &call->passed[od_find_arg(call->row, OD_ARG_MODE, 0)];

		*mode &= S_ISCHR(*mode) || S_ISBLK(*mode) ? ~S_IFMT : ~0;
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

/* The program may compare this with the answer to another call. */
static void learn_identity(const struct od_step *step, struct od_inode *inode)
{
	const struct od_item *item = od_item_of(step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	const struct stat *status = item ? od_item_data(item) : NULL;

	if (status && item->size == sizeof(*status) && !inode->number) {
		inode->device = status->st_dev;
		inode->number = status->st_ino;
	}
}

static __u32 major_of(__u64 device)
{
	return device >> 8 & 0xfff;
}

static __u32 minor_of(__u64 device)
{
	return (device & 0xff) | (device >> 12 & 0xfff00);
}

/* Corrects the sandbox's answer. What has no inode belongs to whoever asks. */
static void complete_status(struct od_task *task, struct od_inode *inode)
{
	const struct od_buffer *output = od_output(&task->call, OD_SLOT_OTHER);
	struct statx *extended = output ? output->copy : NULL;
	struct stat *plain = (void *)extended;
	struct od_inode nobodys = { .set = { 0, task->process->uids[1], task->process->gids[1] } };
	struct od_access access;

	if (!output || task->call.result)
		return;
	inode = inode ?: &nobodys;
	access = od_inode_access(inode);
	if (gives_stat(&task->call)) {
		plain->st_mode = access.mode ?: plain->st_mode;
		plain->st_uid = access.uid;
		plain->st_gid = access.gid;
		plain->st_rdev = inode->rdev ?: plain->st_rdev;
		plain->st_dev = inode->number ? inode->device : plain->st_dev;
		plain->st_ino = inode->number ?: plain->st_ino;
	} else if (task->call.number == __NR_statx) {
		extended->stx_mode = access.mode ?: extended->stx_mode;
		extended->stx_uid = access.uid;
		extended->stx_gid = access.gid;
		if (inode->rdev) {
			extended->stx_rdev_major = major_of(inode->rdev);
			extended->stx_rdev_minor = minor_of(inode->rdev);
		}
		if (inode->number) {
			extended->stx_dev_major = major_of(inode->device);
			extended->stx_dev_minor = minor_of(inode->device);
			extended->stx_ino = inode->number;
		}
	}
}

static void describe_system(struct statfs *system, __u32 mode)
{
	system->f_type = S_ISFIFO(mode)	  ? PIPEFS_MAGIC
			 : S_ISSOCK(mode) ? SOCKFS_MAGIC
			 : mode & S_IFMT  ? TMPFS_MAGIC
					  : ANON_INODE_FS_MAGIC;
	system->f_bsize = system->f_frsize = OD_PAGE;
	system->f_namelen = NAME_MAX;
}

/* For what has no counterpart in the sandbox. */
static void describe_object(struct od_task *task, const struct od_object *object)
{
	const struct od_descriptor *known = &object->descriptor;
	struct od_call *call = &task->call;
	struct od_buffer *output = od_output(call, OD_SLOT_OTHER);

	call->result = call->flow && od_find_arg(call->row, OD_ARG_STRING, 0) >= 0 ? -ENODATA : 0;
	if (!output)
		return;
	od_answer(call, OD_SLOT_OTHER, memset(output->copy, 0, output->room), output->room);
	if (call->number == __NR_statfs || call->number == __NR_fstatfs)
		describe_system(output->copy, known->mode);
	else if (gives_stat(call))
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

static bool reads_link(const struct od_call *call)
{
	return call->number == __NR_readlink || call->number == __NR_readlinkat;
}

static void give_target(struct od_call *call, const char *target, __u64 size)
{
	od_answer(call, OD_SLOT_DATA, target, size);
	call->result = call->data.size ? (long)call->data.moved : -EINVAL;
}

/* Returns false if the link is no name for something that only the engine knows. */
static bool read_own_link(struct od_task *task, const struct od_node *node)
{
	const char *target =
		node && node->special && reads_link(&task->call) ? od_proc_link(task, node) : NULL;

	if (target)
		give_target(&task->call, target, strlen(target));
	return target;
}

static void inspect_sysfs(struct od_task *task, const struct od_node *node, int arg)
{
	struct od_call *call = &task->call;
	const struct od_buffer *system = od_output(call, OD_SLOT_OTHER);
	struct od_bytes contents;
	struct od_kernel_file file =
		od_read_sysfs(node, arg < 0 || od_follows_link(call, arg), &contents);
	struct od_object known = { .descriptor = { .mode = file.mode, .inode = task->key } };
	bool asks_access = call->number == __NR_access || call->number == __NR_faccessat ||
			   call->number == __NR_faccessat2;

	if (!file.mode)
		call->result = -(long)file.error;
	else if (reads_link(call) && S_ISLNK(file.mode))
		give_target(call, contents.bytes, contents.size);
	else if (reads_link(call))
		call->result = -EINVAL;
	else if (asks_access)
		call->result =
			call->args[arg + 1] & ~(file.mode >> (task->process->uids[1] ? 0 : 6)) & 7
				? -EACCES
				: 0;
	else
		describe_object(task, &known);
	if (!call->result && (call->number == __NR_statfs || call->number == __NR_fstatfs) &&
	    system)
		((struct statfs *)system->copy)->f_type = file.system;
}

/* For a path under /proc, /sys or /dev, of which the recording does not tell. */
static void inspect_special(struct od_task *task, const struct od_node *node)
{
	struct od_call *call = &task->call;
	int arg = od_find_arg(call->row, OD_ARG_PATH, 0);
	const char *path = od_has_path(call, arg & 7) ? od_sandbox_twin(task, node) : NULL;

	if (od_is_in_sysfs(node))
		return inspect_sysfs(task, node, od_has_path(call, arg & 7) ? arg : -1);
	if (!path)
		return od_call_directly(task, 0);
	call->passed[arg] = (__u64)path;
	call->result = od_stage(call) ?: od_syscall(call->number, call->passed);
	od_measure(call);
	od_judge_special(task, node, call->result);
}

/* A recorded answer does not fit a smaller buffer, and may have been cut to fit its own. */
static bool has_room_for(const struct od_call *call, const struct od_step *step)
{
	struct od_call recorded;
	int arg;

	if (!call->flow)
		return true;
	od_call_of(step, &recorded);
	arg = od_find_arg(recorded.row, OD_ARG_OUT_RESULT, 0);
	if (arg < 0 || call->data.size == recorded.args[arg + 1])
		return true;
	if (od_result_of(step) < 0)
		return od_result_of(step) != -ERANGE;
	return (__u64)od_result_of(step) < od_min(call->data.size, recorded.args[arg + 1]);
}

void od_replay_inspect(struct od_task *task)
{
	const struct od_step *step = task->step;
	struct od_call *call = &task->call;
	bool of_system = call->number == __NR_statfs || call->number == __NR_fstatfs, virtual;
	struct od_node *nodes[2];
	struct od_object *object;
	struct od_inode *inode;

	object = od_find_subjects(task, 0, nodes);
	inode = od_subject(nodes[0], object);
	if (inode && gives_stat(call) && !od_is_replaced(nodes[0]))
		learn_identity(step, inode);
	virtual = object && object->kind != OD_OBJECT_FILE && object->kind != OD_OBJECT_DIRECTORY;
	if (!step && (!nodes[0] || !nodes[0]->written) && (!object || nodes[0] || virtual))
		step = od_like_step(task);
	if (step && !task->step && nodes[0] && !virtual && !of_system &&
	    !od_holds_now(step, nodes[0]))
		step = NULL;
	if (!task->step && read_own_link(task, nodes[0]))
		return;
	if (step && (virtual || (nodes[0] && nodes[0]->special)))
		return od_answer_from(task, step);
	if (step && !od_is_tainted(nodes[0]) && (nodes[0] || !object || !object->diverged) &&
	    has_room_for(call, step))
		return od_answer_from(task, step);
	if (virtual)
		describe_object(task, object);
	else if (nodes[0] && nodes[0]->special && !(object && object->real))
		inspect_special(task, nodes[0]);
	else if (!od_read_attributes(task, inode))
		od_call_directly(task, OD_FETCH);
	/* Today's links may have led further. */
	od_find_subjects(task, 0, nodes);
	complete_status(task, virtual ? NULL : od_subject(nodes[0], object));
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

/*
 * Later calls match by the text that led to the working directory. So an added chdir takes that of
 * the next recorded one, if it is only another spelling of it.
 */
static __u32 identify_directory(struct od_task *task, const struct od_node *node)
{
	const struct od_step *next = task->step ? NULL : od_next_step(task);
	const struct od_item *text = od_is_event(next, OD_EVENT_SYSCALL, __NR_chdir)
					     ? od_item_of(next, OD_ITEM_INPUT, 0)
					     : NULL;
	const struct od_place *place = task->place;
	const char *path = od_input(&task->call, 0);

	if (text && !od_result_of(next)) {
		char *recorded = memset(od_room(text->size + 1), 0, text->size + 1);

		memcpy(recorded, od_item_data(text), text->size);
		if (od_resolve(place->root, place->cwd, recorded, OD_FOLLOW) == node)
			path = recorded;
	}
	return od_path_identity(place->identity, path ?: "", path ? strlen(path) : 0);
}

void od_replay_directory(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_place *place = task->place;
	struct od_node *nodes[2];
	struct od_object *object;

	if (call->number == __NR_getcwd)
		return od_mutated() ? get_directory(task) : od_answer_from(task, task->step);
	object = od_find_subjects(task, task->step ? 0 : OD_FETCH, nodes);
	if (task->step && !od_is_tainted(nodes[0]))
		call->result = od_result_of(task->step);
	else if (call->number == __NR_fchdir)
		call->result = !object				     ? -EBADF
			       : object->kind == OD_OBJECT_DIRECTORY ? 0
								     : -ENOTDIR;
	else
		call->result = od_check_subject(task, object) ?: check_directory(nodes[0]);
	if (call->result)
		return;
	if (call->number == __NR_chroot) {
		place->root = nodes[0] ?: place->root;
		return;
	}
	if (call->number == __NR_chdir)
		place->identity = identify_directory(task, nodes[0]);
	else
		place->identity = object ? object->identity : OD_NO_IDENTITY;
	place->cwd = nodes[0] ?: place->cwd;
}
