// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/file_events.h"
#include "kernel/core/table_abi.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/subjects.h"
#include "kernel/user/replay/world/io/inotify.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <linux/inotify.h>

#define WATCH_FLAGS                                                                                \
	(IN_ALL_EVENTS | IN_UNMOUNT | IN_Q_OVERFLOW | IN_IGNORED | IN_ONLYDIR | IN_DONT_FOLLOW |   \
	 IN_EXCL_UNLINK | IN_MASK_CREATE | IN_MASK_ADD | IN_ISDIR | IN_ONESHOT)

/* A name that a call is about, as it was before the call. */
struct entry {
	struct od_node *node;
	struct od_inode *inode; /* NULL if nothing was there */
	__u32 type; /* IN_ISDIR or 0 */
	bool has_other_names;
};

static long add_watch(struct od_task *task)
{
	const struct od_call *call = &task->call;
	__u32 mask = call->args[2];
	bool repeats = task->step && !task->replaced;
	struct od_node *node;
	struct stat status;
	long error;

	if (!(mask & WATCH_FLAGS) || mask & ~WATCH_FLAGS ||
	    (mask & IN_MASK_ADD && mask & IN_MASK_CREATE))
		return -EINVAL;
	if (!task->objects[0])
		return -EBADF;
	if (!od_has_path(call, 1))
		return od_input(call, 1) ? -ENOENT : -EFAULT;
	node = od_resolve_arg(task, 1, OD_FETCH | (mask & IN_DONT_FOLLOW ? 0 : OD_FOLLOW));
	repeats &= !od_is_replaced(node);
	if (repeats && od_result_of(task->step) < 0)
		return od_result_of(task->step);
	if (!node)
		return od_path_error(task, 1);
	error = repeats ? 0 : od_sys(lstat, od_path_as_given(task, 1, node), &status);
	if (!error && !repeats && mask & IN_ONLYDIR && !S_ISDIR(status.st_mode))
		error = -ENOTDIR;
	if (error && node->special)
		od_guess("%s could not be watched in the sandbox", od_node_path(node));
	return error ?: od_add_inotify_watch(task, od_subject(node, NULL), node);
}

void od_replay_inotify(struct od_task *task)
{
	if (task->call.number == __NR_inotify_add_watch)
		task->call.result = add_watch(task);
	else
		task->call.result = task->objects[0] ? od_remove_inotify_watch(task) : -EBADF;
}

static struct entry entry_at(struct od_node *node)
{
	struct stat status;

	if (!node || node->special || od_sys(lstat, od_node_path(node), &status))
		return (struct entry){ .node = node };
	return (struct entry){ node, od_inode_of(node), S_ISDIR(status.st_mode) ? IN_ISDIR : 0,
			       !S_ISDIR(status.st_mode) && status.st_nlink > 1 };
}

static struct od_file_event event_of(const struct od_task *task, __u32 mask)
{
	return (struct od_file_event){ mask, 0, task->step };
}

static void lose_name(const struct od_task *task, const struct entry *entry)
{
	if (entry->inode && !entry->has_other_names)
		od_notify_unlinked(entry->inode, task->step);
}

static void tell_rename(const struct od_task *task, const struct entry *from,
			const struct entry *to, bool displaces)
{
	struct od_file_event event = event_of(task, IN_MOVED_FROM | from->type);

	event.cookie = ++od_world->names | 1u << 31;
	od_notify_entry(from->node, event);
	event.mask ^= IN_MOVE;
	od_notify_entry(to->node, event);
	if (displaces)
		od_notify_file(to->inode, event_of(task, IN_ATTRIB | to->type));
	od_notify_file(from->inode, event_of(task, IN_MOVE_SELF));
	if (displaces)
		lose_name(task, to);
}

static void tell_change(const struct od_task *task, const struct entry *entry,
			const struct od_object *object, __u32 mask)
{
	if (object)
		return od_notify_object(object, mask, task->step);
	od_notify_entry(entry->node, event_of(task, mask | entry->type));
	od_notify_file(entry->inode, event_of(task, mask | entry->type));
}

static void tell_modification(const struct od_task *task, const struct entry *entries,
			      const struct od_object *object)
{
	const struct od_call *call = &task->call;
	bool exchanges = call->number == __NR_renameat2 && call->args[4] & RENAME_EXCHANGE;

	switch (od_change_of(call)) {
	case OD_MAKES:
		return od_notify_entry(entries->node,
				       event_of(task, IN_CREATE | entry_at(entries->node).type));
	case OD_LINKS:
		od_notify_file(entries->inode, event_of(task, IN_ATTRIB));
		return od_notify_entry(entries[1].node, event_of(task, IN_CREATE));
	case OD_REMOVES:
		if (!entries->type)
			od_notify_file(entries->inode, event_of(task, IN_ATTRIB));
		lose_name(task, entries);
		return od_notify_entry(entries->node, event_of(task, IN_DELETE | entries->type));
	case OD_RENAMES:
		if (entries[0].inode == entries[1].inode)
			return;
		tell_rename(task, &entries[0], &entries[1], !exchanges);
		if (exchanges)
			tell_rename(task, &entries[1], &entries[0], false);
		return;
	case OD_RESIZES:
		return tell_change(task, entries, object, IN_MODIFY);
	default:
		tell_change(task, entries, object, IN_ATTRIB);
	}
}

static void tell_open(const struct od_task *task, const struct entry *entry)
{
	const struct od_object *object = od_object_at(task, task->call.result);
	int flags = od_open_flags(&task->call);

	if ((flags & O_TMPFILE) == O_TMPFILE || flags & O_PATH)
		return;
	if (!entry->inode && flags & O_CREAT)
		od_notify_entry(entry->node, event_of(task, IN_CREATE));
	od_notify_object(object, IN_OPEN, task->step);
	if (entry->inode && flags & O_TRUNC)
		od_notify_object(object, IN_MODIFY, task->step);
}

static void tell_transfer(const struct od_task *task)
{
	struct od_transfer args = od_transfer_of(task->call.number);

	od_notify_object(od_object_at(task, task->call.args[args.from]), IN_ACCESS, task->step);
	od_notify_object(od_object_at(task, task->call.args[args.to]), IN_MODIFY, task->step);
}

void od_replay_watched(struct od_task *task, od_handler *handler)
{
	const struct od_call *call = &task->call;
	int family = call->row->family;
	bool modifies = family == OD_MODIFY || od_sets_attribute(call->number);
	struct od_node *nodes[2] = { NULL };
	const struct od_object *object = NULL;
	struct entry entries[2];

	if (modifies || (family == OD_OPEN && od_open_flags(call) & (O_CREAT | O_TRUNC)))
		object = od_find_subjects(task, task->step ? 0 : OD_FETCH, nodes);
	for (int i = 0; i < 2; i++)
		entries[i] = entry_at(nodes[i]);
	handler(task);
	if (call->result < 0)
		return;
	if (modifies)
		tell_modification(task, entries, object);
	else if (family == OD_OPEN)
		tell_open(task, entries);
	else if (family == OD_LIST || (family == OD_READ && call->result))
		od_notify_object(od_object_at(task, call->args[0]), IN_ACCESS, task->step);
	else if (family == OD_WRITE && call->result)
		od_notify_object(od_object_at(task, call->args[0]), IN_MODIFY, task->step);
	else if (family == OD_TRANSFER && call->result)
		tell_transfer(task);
}
