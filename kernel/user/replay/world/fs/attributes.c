// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/subjects.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#define ATTRIBUTE_CREATE 1
#define ATTRIBUTE_REPLACE 2
#define ACCESS_LIST "system.posix_acl_access"
#define BASE_ENTRIES 3

struct departures {
	bool any;
};
OD_SHARED(struct departures, departures);

/* The same in an exact replay, which has no facts, as in a mutated one. */
static __u32 mode_of(struct od_inode *inode)
{
	struct stat status = { .st_mode = inode->set.mode };

	if (!status.st_mode && inode->node)
		od_sys(lstat, od_node_path(inode->node), &status);
	return status.st_mode;
}

void od_set_mode(struct od_inode *inode, __u32 permissions)
{
	inode->set.mode = ((mode_of(inode) & S_IFMT) ?: S_IFREG) | (permissions & 07777);
	inode->noted = true;
}

void od_taint_access(struct od_inode *inode)
{
	inode->other_access = departures->any = true;
}

bool od_meets_other_access(struct od_task *task)
{
	struct od_node *nodes[2];

	if (!departures->any)
		return false;
	od_find_subjects(task, 0, nodes);
	for (int i = 0; i < 2; i++)
		for (const struct od_node *node = nodes[i]; node; node = node->parent)
			if (node->inode && node->inode->other_access)
				return true;
	return false;
}

__u32 od_without_set_ids(__u32 mode)
{
	return S_ISDIR(mode) ? mode : mode & ~(S_ISUID | (mode & S_IXGRP ? S_ISGID : 0));
}

void od_note_write(const struct od_task *task, struct od_inode *inode, __u64 start, __u64 end)
{
	if (!inode)
		return;
	inode->altered = inode->noted = true;
	if (inode->origin)
		od_span_add(&inode->written, (struct od_span){ .start = start, .end = end });
	if (task->process->uids[1])
		inode->set.mode = od_without_set_ids(inode->set.mode);
}

static struct od_attribute **find(const struct od_inode *inode, const char *name)
{
	struct od_attribute **link = (struct od_attribute **)&inode->attributes;

	while (*link &&
	       ((*link)->name_size != strlen(name) || memcmp((*link)->bytes, name, strlen(name))))
		link = &(*link)->next;
	return link;
}

static void drop(struct od_attribute **link)
{
	struct od_attribute *old = *link;

	if (!old)
		return;
	*link = old->next;
	od_free(old, sizeof(*old) + old->name_size + od_max(old->size, 0));
}

static void store(struct od_inode *inode, const char *name, const void *value, __s32 size)
{
	struct od_attribute **link = find(inode, name), *new;

	drop(link);
	if (size == OD_ATTRIBUTE_REMOVED && !inode->origin)
		return;
	new = od_alloc(sizeof(*new) + strlen(name) + od_max(size, 0));
	*new = (struct od_attribute){ *link, strlen(name), size };
	memcpy(new->bytes, name, new->name_size);
	memcpy(new->bytes + new->name_size, value, od_max(size, 0));
	*link = new;
}

/* Tools such as cp set a mode this way. Returns whether the list says no more than that. */
static bool set_mode_from_list(struct od_inode *inode, const char *value, __u64 size)
{
	const __u64 header = sizeof(struct posix_acl_xattr_header);
	const struct posix_acl_xattr_entry *entries = (const void *)(value + header);
	__u64 count = size < header ? 0 : (size - header) / sizeof(*entries);
	__u32 mode = mode_of(inode);

	for (__u64 i = 0; i < count; i++) {
		int tag = entries[i].e_tag, shift = tag == ACL_USER_OBJ ? 6
						    : tag == ACL_OTHER	? 0
									: 3;

		if (tag != ACL_USER && tag != ACL_GROUP)
			mode = (mode & ~(7 << shift)) | (entries[i].e_perm & 7) << shift;
	}
	od_set_mode(inode, mode);
	if (inode->node)
		od_sys(chmod, od_node_path(inode->node), mode & 07777);
	return count <= BASE_ENTRIES;
}

static bool sets_owner(__u64 number)
{
	return number == __NR_chown || number == __NR_lchown || number == __NR_fchown ||
	       number == __NR_fchownat;
}

static bool removes_attribute(__u64 number)
{
	return number >= __NR_removexattr && number <= __NR_fremovexattr;
}

bool od_sets_attribute(__u64 number)
{
	return sets_owner(number) || removes_attribute(number) ||
	       (number >= __NR_setxattr && number <= __NR_fsetxattr);
}

static void set_owner(struct od_inode *inode, const struct od_call *call)
{
	const __u64 *ids = call->args + 1 + (call->number == __NR_fchownat);

	if ((__u32)ids[0] != OD_NO_ID)
		inode->set.uid = ids[0];
	if ((__u32)ids[1] != OD_NO_ID)
		inode->set.gid = ids[1];
	inode->set.mode = od_without_set_ids(inode->set.mode);
}

/* What a file began with is not recorded, so it is taken to have had none. */
static long check_attribute(struct od_inode *inode, const struct od_call *call, const char *name)
{
	const struct od_attribute *old = *find(inode, name);
	bool exists = old && old->size != OD_ATTRIBUTE_REMOVED,
	     removes = removes_attribute(call->number);
	bool is_list = od_after(name, "system.posix_acl_");
	__u32 mode = mode_of(inode);

	if (!*name || strlen(name) > XATTR_NAME_MAX)
		return -ERANGE;
	if (!removes && call->args[3] > XATTR_SIZE_MAX)
		return -E2BIG;
	if (od_after(name, "user.") && !S_ISREG(mode) && !S_ISDIR(mode))
		return -EPERM;
	if (is_list)
		return 0;
	if (!od_after(name, "user.") && !od_after(name, "trusted.") && !od_after(name, "security."))
		return -EOPNOTSUPP;
	if (!exists && (removes || call->args[4] & ATTRIBUTE_REPLACE))
		return -ENODATA;
	return exists && !removes && call->args[4] & ATTRIBUTE_CREATE ? -EEXIST : 0;
}

static void set_attribute(struct od_inode *inode, const struct od_call *call, const char *name)
{
	const char *value = od_input(call, 2) ?: "";
	__u64 size = od_input(call, 2) ? call->inputs[2].size : 0;

	if (removes_attribute(call->number))
		store(inode, name, "", OD_ATTRIBUTE_REMOVED);
	else if (od_equal(name, ACCESS_LIST) && set_mode_from_list(inode, value, size))
		drop(find(inode, name));
	else
		store(inode, name, value, size);
}

/* The call may be another of its family than the step's, with one more argument in front. */
static bool sets_the_same(const struct od_call *call, const struct od_step *step)
{
	const __u64 *ids = call->args + 1 + (call->number == __NR_fchownat);
	int first = 1 + (od_step_event(step)->number == __NR_fchownat);
	const struct od_item *value = od_item_of(step, OD_ITEM_INPUT, 2);

	if (sets_owner(call->number))
		return (__u32)ids[0] == (__u32)od_arg_of(step, first) &&
		       (__u32)ids[1] == (__u32)od_arg_of(step, first + 1);
	if (removes_attribute(call->number))
		return true;
	return call->args[3] == od_arg_of(step, 3) &&
	       (__u32)call->args[4] == (__u32)od_arg_of(step, 4) &&
	       (!value || !od_input(call, 2) ||
		!memcmp(od_item_data(value), od_input(call, 2),
			od_min(value->size, call->args[3])));
}

/* For a pipe, a socket or the like, which its maker owns. */
static long check_nameless(const struct od_task *task, const struct od_object *object)
{
	const struct od_call *call = &task->call;
	__u32 user = task->process->uids[1], wanted = call->args[1];

	if (call->number == __NR_fchown)
		return user && wanted != user && wanted != OD_NO_ID ? -EPERM : 0;
	return sets_owner(call->number) || (object && object->real) ? 0 : -EPERM;
}

void od_replay_attribute(struct od_task *task)
{
	struct od_call *call = &task->call;
	const struct od_step *step = task->step;
	const char *name = sets_owner(call->number) ? NULL : od_input(call, 1) ?: "";
	struct od_node *nodes[2];
	struct od_object *object = od_find_subjects(task, step ? 0 : OD_FETCH, nodes);
	struct od_inode *inode = od_subject(nodes[0], object);
	bool as_recorded;

	task->replaced |= step && od_mutated() && !sets_the_same(call, step);
	as_recorded = step && !task->replaced && !od_is_tainted(nodes[0]);
	if (as_recorded || od_fails_regardless(step))
		call->result = od_result_of(step);
	else
		call->result = od_check_subject(task, object)
				       ?: !inode ? check_nameless(task, object)
				  : name	 ? check_attribute(inode, call, name)
						 : 0;
	if (call->result || !inode)
		return;
	if (name)
		set_attribute(inode, call, name);
	else
		set_owner(inode, call);
	inode->noted = true;
	if (nodes[0])
		nodes[0]->written = true;
	if (!as_recorded)
		od_taint(nodes[0]);
	if (!step || task->replaced)
		od_taint_access(inode);
}

static void give(struct od_call *call, const char *bytes, __u64 size)
{
	call->result = call->data.size && call->data.size < size ? -ERANGE : (long)size;
	if (call->data.size && call->result > 0)
		od_answer(call, OD_SLOT_DATA, memcpy(od_room(size), bytes, size), size);
}

static void list(struct od_call *call, const struct od_attribute *attribute)
{
	char *names = od_room(XATTR_LIST_MAX);
	__u64 size = 0;

	for (; attribute; attribute = attribute->next) {
		if (attribute->size == OD_ATTRIBUTE_REMOVED ||
		    size + attribute->name_size >= XATTR_LIST_MAX)
			continue;
		memcpy(names + size, attribute->bytes, attribute->name_size);
		size += attribute->name_size;
		names[size++] = '\0';
	}
	give(call, names, size);
}

bool od_read_attributes(struct od_task *task, const struct od_inode *inode)
{
	struct od_call *call = &task->call;
	const struct od_attribute *found;

	if (!inode || !inode->attributes || call->number < __NR_getxattr ||
	    call->number > __NR_flistxattr)
		return false;
	if (call->number >= __NR_listxattr) {
		list(call, inode->attributes);
		return true;
	}
	found = *find(inode, od_input(call, 1) ?: "");
	if (found && found->size == OD_ATTRIBUTE_REMOVED)
		call->result = -ENODATA;
	else if (found)
		give(call, found->bytes + found->name_size, found->size);
	return found;
}
