// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/subjects.h"
#include "kernel/core/key.h"
#include "kernel/core/table_abi.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <linux/falloc.h>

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

bool od_has_path(const struct od_call *call, int arg)
{
	return arg < call->row->arg_count && od_is_path(call->row->args[arg].type) &&
	       od_input(call, arg) && call->inputs[arg].size;
}

bool od_follows_link(const struct od_call *call, int arg)
{
	if (call->number == __NR_linkat)
		return arg == 1 && call->args[4] & AT_SYMLINK_FOLLOW;
	return follows_links(call);
}

struct od_object *od_find_subjects(struct od_task *task, int flags, struct od_node *nodes[2])
{
	const struct od_call *call = &task->call;
	struct od_object *object = NULL;
	int count = 0;

	nodes[0] = nodes[1] = NULL;
	for (int i = 0; i < call->row->arg_count && count < 2; i++) {
		int type = call->row->args[i].type;

		if (od_has_path(call, i)) {
			if (od_follows_link(call, i))
				object = od_named_object(task, od_input(call, i));
			nodes[count++] = od_resolve_arg(
				task, i, flags | (od_follows_link(call, i) ? OD_FOLLOW : 0));
		} else if (type == OD_ARG_FD ||
			   (type == OD_ARG_DIRFD && !od_has_path(call, i + 1))) {
			object = od_object_at(task, call->args[i]);
			nodes[count++] = od_base_node(task, call->args[i]);
		}
	}
	return object;
}

const char *od_sandbox_path(struct od_task *task, int arg, int flags)
{
	bool follows = od_follows_link(&task->call, arg);
	struct od_node *node = od_resolve_arg(task, arg, flags | (follows ? OD_FOLLOW : 0));
	const struct od_object *named =
		follows ? od_named_object(task, od_input(&task->call, arg)) : NULL;

	return named && named->real ? od_real_path(named)
	       : node		    ? od_path_as_given(task, arg, node)
				    : NULL;
}

long od_check_subject(struct od_task *task, const struct od_object *object)
{
	const struct od_call *call = &task->call;
	int arg = call->row->args[0].type == OD_ARG_DIRFD;
	struct stat status;
	const char *path;

	if (od_has_path(call, arg)) {
		path = od_sandbox_path(task, arg, OD_FETCH);
		return object ? 0 : path ? od_sys(lstat, path, &status) : od_path_error(task, arg);
	}
	if (call->row->args[0].type == OD_ARG_FD)
		return object && !(object->descriptor.open_flags & O_PATH) ? 0 : -EBADF;
	if (!arg || !(call->args[call->row->arg_count - 1] & AT_EMPTY_PATH))
		return -ENOENT;
	return object || (int)call->args[0] == AT_FDCWD ? 0 : -EBADF;
}

bool od_fails_regardless(const struct od_step *step)
{
	static const int errors[] = { EIO,     ENOMEM, EBUSY, EXDEV,	  ENFILE, EMFILE,
				      ETXTBSY, ENOSPC, EROFS, EOPNOTSUPP, EDQUOT };

	for (__u64 i = 0; step && i < od_count(errors); i++)
		if (od_result_of(step) == -errors[i])
			return true;
	return false;
}

enum od_change od_change_of(const struct od_call *call)
{
	switch (call->number) {
	case __NR_mkdir:
	case __NR_mkdirat:
	case __NR_mknod:
	case __NR_mknodat:
	case __NR_symlink:
	case __NR_symlinkat:
		return OD_MAKES;
	case __NR_unlink:
	case __NR_unlinkat:
	case __NR_rmdir:
		return OD_REMOVES;
	case __NR_rename:
	case __NR_renameat:
	case __NR_renameat2:
		return OD_RENAMES;
	case __NR_link:
	case __NR_linkat:
		return OD_LINKS;
	case __NR_chmod:
	case __NR_fchmod:
	case __NR_fchmodat:
	case __NR_fchmodat2:
		return OD_SETS_MODE;
	case __NR_truncate:
	case __NR_ftruncate:
	case __NR_fallocate:
		return OD_RESIZES;
	}
	return OD_OTHER_CHANGE;
}

bool od_changes_entries(const struct od_call *call)
{
	return od_change_of(call) >= OD_MAKES && od_change_of(call) <= OD_LINKS;
}

bool od_sets_mode(const struct od_call *call)
{
	return od_change_of(call) == OD_SETS_MODE;
}

bool od_was_rotated(const struct od_step *step, struct od_node *node)
{
	const struct od_descriptor *found = od_bytes_of(step, OD_ITEM_DESCRIPTOR, 0);
	__u64 before = node->written_inode;
	struct od_call call;

	/* A mutated recording has the sandbox's inode numbers among the recorded ones. */
	if (!found || !S_ISREG(found->mode) || !(found->open_flags & O_ACCMODE) || node->special ||
	    od_facts->flags & OD_FACTS_MUTATED)
		return false;
	node->written_inode = found->inode;
	if (!before || before == found->inode || node->missing)
		return false;
	od_call_of(step, &call);
	return od_open_flags(&call) & O_CREAT;
}
