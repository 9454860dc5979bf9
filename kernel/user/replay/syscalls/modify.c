// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/modify.h"
#include "kernel/core/table_abi.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/syscalls/listings.h"
#include "kernel/user/replay/syscalls/metadata.h"
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/world/fs/deleted.h"
#include "kernel/user/replay/world/fs/files.h"
#include "kernel/user/replay/world/fs/hollow.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/fs/subjects.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <linux/falloc.h>

#define MAX_NUMBERS 3

void od_not_repeated(const struct od_call *call, const struct od_node *node, long error)
{
	/* Sockets and devices have no part in the sandbox. */
	if (node && !node->special && error != -EPERM &&
	    (error != -ENOENT || !node->missing || call->row->family == OD_OPEN))
		od_guess("the sandbox could not repeat %s on %s (errno %ld), so its files may "
			 "differ",
			 call->row->name, od_node_path(node), -error);
}

/* Modes, sizes and flags come in the same order in all calls of one meaning. */
static void list_numbers(const struct od_call *call, __u64 numbers[MAX_NUMBERS])
{
	for (int i = 0, count = 0; i < call->row->arg_count && count < MAX_NUMBERS; i++) {
		const struct od_arg *arg = &call->row->args[i];

		if (arg->type <= OD_ARG_MODE)
			numbers[count++] =
				(arg->type == OD_ARG_LONG ? call->args[i] : (__u32)call->args[i]) &
				~(__u64)arg->key_mask;
	}
}

static bool asks_the_same(const struct od_task *task)
{
	__u64 now[MAX_NUMBERS] = { 0 }, then[MAX_NUMBERS] = { 0 };
	struct od_call recorded;

	od_call_of(task->step, &recorded);
	list_numbers(&task->call, now);
	list_numbers(&recorded, then);
	return !memcmp(now, then, sizeof(now)) &&
	       (od_change_of(&recorded) != OD_MAKES ||
		od_find_arg(recorded.row, OD_ARG_MODE, 0) < 0 || od_result_of(task->step) ||
		!od_has_other_umask(task));
}

static bool exchanges(const struct od_call *call)
{
	return call->number == __NR_renameat2 && call->args[4] & RENAME_EXCHANGE;
}

/* The directory that must be empty for the call to succeed, or NULL. */
static struct od_node *displaced(const struct od_call *call, struct od_node *nodes[2])
{
	if (call->number == __NR_rmdir ||
	    (call->number == __NR_unlinkat && call->args[2] & AT_REMOVEDIR))
		return nodes[0];
	if (od_change_of(call) != OD_RENAMES || (call->number == __NR_renameat2 && call->args[4]))
		return NULL;
	return nodes[1] == nodes[0] ? NULL : nodes[1];
}

static bool is_directory(const struct od_node *node)
{
	struct stat status;

	return node && !od_sys(lstat, od_node_path(node), &status) && S_ISDIR(status.st_mode);
}

static void lift(const struct od_node *node)
{
	if (is_directory(node))
		od_sys(close, od_ask(OD_FILE_LIFT, "", 0, node));
}

/* For a call that the recording does not answer. */
static void try_in_sandbox(struct od_task *task, struct od_object *object, struct od_node *nodes[2])
{
	struct od_call *call = &task->call;
	bool succeeded = task->step && !od_result_of(task->step);
	struct od_node *emptied;

	od_find_subjects(task, OD_FETCH, nodes);
	emptied = succeeded ? NULL : displaced(call, nodes);
	if (object && call->row->args[0].type == OD_ARG_FD &&
	    object->descriptor.open_flags & O_PATH) {
		call->result = -EBADF;
		return;
	}
	if (emptied && is_directory(nodes[0]) && od_has_entries(emptied)) {
		call->result = -ENOTEMPTY;
		return;
	}
	if (od_change_of(call) == OD_RENAMES)
		lift(nodes[0]);
	if (exchanges(call))
		lift(nodes[1]);
	if (call->number == __NR_fallocate && object &&
	    call->args[1] & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE))
		od_fill(object->inode);
	od_call_directly(task, OD_FETCH);
}

static void note_made(const struct od_task *task, struct od_node *node)
{
	const struct od_call *call = &task->call;
	int arg = od_find_arg(call->row, OD_ARG_MODE, 0);
	__u32 mode = arg < 0 ? S_IFLNK | 0777 : (__u16)call->args[arg];

	if (call->number == __NR_mkdir || call->number == __NR_mkdirat)
		mode = S_IFDIR | (mode & ~S_IFMT);
	od_inode_name(node,
		      od_inode_make(task, node->parent, mode & S_IFMT ? mode : S_IFREG | mode));
	if (S_ISCHR(mode) || S_ISBLK(mode))
		node->inode->rdev = call->args[arg + 1];
}

static void note_resized(const struct od_task *task, struct od_inode *inode)
{
	const __u64 *args = task->call.args;

	if (task->call.number != __NR_fallocate)
		od_note_write(task, inode, args[1], OD_SPAN_END);
	else if (args[1] & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE))
		od_note_write(task, inode, args[2], OD_SPAN_END);
	else if (args[1] & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
		od_note_write(task, inode, args[2], args[2] + args[3]);
	else
		od_note_write(task, inode, OD_SPAN_END, OD_SPAN_END);
}

static void follow(const struct od_task *task, struct od_inode *inode, struct od_node *nodes[2])
{
	const struct od_call *call = &task->call;
	enum od_change change = od_change_of(call);

	if (change == OD_MAKES && nodes[0] && nodes[0]->parent)
		note_made(task, nodes[0]);
	if (change == OD_REMOVES && nodes[0])
		od_inode_name(nodes[0], NULL);
	if (change == OD_RENAMES && nodes[0] && nodes[1])
		od_inode_rename(nodes[0], nodes[1], exchanges(call));
	if (change == OD_LINKS && nodes[1])
		od_inode_name(nodes[1], inode);
	if (change == OD_SETS_MODE)
		od_set_mode(inode, call->args[od_find_arg(call->row, OD_ARG_MODE, 0)]);
	if (change == OD_RESIZES)
		note_resized(task, inode);
	if ((!task->step || task->replaced) && (change == OD_SETS_MODE || change == OD_MAKES))
		od_taint_access(change == OD_MAKES ? od_inode_of(nodes[0]) : inode);
	inode->noted |= change != OD_REMOVES;
}

static bool is_as_recorded(struct od_task *task, struct od_object *object, struct od_node *nodes[2])
{
	const struct od_node *emptied = displaced(&task->call, nodes);

	if (!task->step || !od_mutated())
		return task->step;
	task->replaced |= !asks_the_same(task);
	if (task->replaced || (object && od_is_mistaken(object, task->step->object)))
		return false;
	return od_fails_regardless(task->step) ||
	       (!od_is_tainted(nodes[0]) && !od_is_tainted(nodes[1]) &&
		!(emptied && emptied->holds_tainted));
}

/* A file that was opened only as recorded must be opened for real before it loses its name. */
static void hold_open(const struct od_node *node)
{
	const struct od_inode *inode = node ? node->inode : NULL;

	if (!od_mutated() || !inode || !inode->origin || !inode->opened)
		return;
	for_each_task(task)
		for (__u32 fd = 0; task->table && fd < task->table->size; fd++) {
			struct od_object *object = task->table->fds[fd].object;

			if (object && object->kind == OD_OBJECT_FILE && object->inode == inode &&
			    !od_has_blob(object))
				od_real_fd(object);
		}
}

void od_replay_modify(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_node *nodes[2];
	struct od_object *object = od_find_subjects(task, 0, nodes);
	bool as_recorded = is_as_recorded(task, object, nodes);
	bool succeeded = task->step && !od_result_of(task->step);
	struct od_inode *inode;

	if (od_change_of(call) == OD_REMOVES || od_change_of(call) == OD_RENAMES)
		hold_open(nodes[od_change_of(call) == OD_RENAMES]);
	if (object && object->kind != OD_OBJECT_FILE && object->kind != OD_OBJECT_DIRECTORY)
		call->result = as_recorded || od_change_of(call) != OD_RESIZES ||
					       S_ISREG(object->descriptor.mode)
				       ? 0
				       : -EINVAL;
	else if (!as_recorded)
		try_in_sandbox(task, object, nodes);
	else if (succeeded)
		od_call_directly(task, 0);
	if (as_recorded && succeeded && call->result)
		od_not_repeated(call, nodes[0], call->result);
	if (as_recorded)
		call->result = od_result_of(task->step);
	if (object && !as_recorded)
		object->diverged = true;
	if (call->result && succeeded)
		od_taint_deleted(task, task->step);
	if (call->result)
		return;
	inode = od_subject(nodes[0], object);
	if (inode)
		follow(task, inode, nodes);
	for (int i = 0; i < 2 && nodes[i]; i++) {
		nodes[i]->written = true;
		if (succeeded && od_changes_entries(call))
			nodes[i]->written_inode = 0;
		if (od_changes_entries(call))
			od_node_changed(nodes[i], as_recorded);
		else if (!as_recorded)
			od_taint(nodes[i]);
	}
	if (nodes[0] && nodes[1])
		od_node_alias(nodes[0], nodes[1]);
}

void od_rotate(struct od_node *node)
{
	struct od_node *aside;
	char name[OD_PATH_MAX / 8];
	int number = 0;

	do
		aside = od_child(node->parent, name,
				 od_format(name, sizeof(name), "%s.~%d~", node->name, ++number));
	while (aside->written);
	if (od_sys(rename, od_node_path(node), od_node_path(aside)))
		return;
	od_inode_rename(node, aside, false);
	od_node_changed(aside, true);
	od_node_alias(node, aside);
	node->missing = true;
}
