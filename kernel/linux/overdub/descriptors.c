// SPDX-License-Identifier: GPL-2.0
/* Calls that make descriptors or connect them, and what the log says about each. */
#include <linux/fdtable.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/net.h>

#include "calls.h"

/* The @peer of getname() that accept() itself uses. It works after the peer has gone. */
#define LOCAL_NAME 0
#define ANY_PEER_NAME 2

static bool is_synthetic(const struct file *file)
{
	switch (file_inode(file)->i_sb->s_magic) {
	case ANON_INODE_FS_MAGIC:
	case CGROUP2_SUPER_MAGIC:
	case CGROUP_SUPER_MAGIC:
	case DEBUGFS_MAGIC:
	case DEVPTS_SUPER_MAGIC:
	case NSFS_MAGIC:
	case PROC_SUPER_MAGIC:
	case SECURITYFS_MAGIC:
	case SELINUX_MAGIC:
	case SYSFS_MAGIC:
	case TRACEFS_MAGIC:
		return true;
	}
	return false;
}

bool od_is_plain_file(const struct file *file)
{
	return S_ISREG(file_inode(file)->i_mode) && !is_synthetic(file);
}

/* Returns false if @fd is not open. @opened says that the call has just opened it. */
static bool describe(struct od_task *task, int fd, bool opened, struct od_descriptor *descriptor)
{
	struct file *file __free(fput) = fget_raw(fd);
	const struct socket *socket;
	struct kstat status;

	if (!file || vfs_getattr(&file->f_path, &status, STATX_BASIC_STATS, AT_STATX_SYNC_AS_STAT))
		return false;
	*descriptor = (struct od_descriptor){
		.fd = fd,
		.open_flags = file->f_flags | (get_close_on_exec(fd) ? O_CLOEXEC : 0),
		.mode = status.mode,
		.rdev = new_encode_dev(status.rdev),
		.device = new_encode_dev(status.dev),
		.inode = status.ino,
	};
	if (opened && od_is_plain_file(file) && !(file->f_flags & (O_ACCMODE | O_PATH)))
		descriptor->file = od_store_again(task, file);
	if ((S_ISREG(status.mode) || S_ISDIR(status.mode)) && is_synthetic(file))
		descriptor->flags |= OD_DESCRIPTOR_SYNTHETIC;
	socket = sock_from_file(file);
	if (socket && socket->type != SOCK_STREAM)
		descriptor->flags |= OD_DESCRIPTOR_DATAGRAM;
	return true;
}

static void describe_each(struct od_task *task, const int *fds, u32 count)
{
	struct od_descriptor *descriptors = od_scratch(count * sizeof(*descriptors));
	u32 described = 0;

	for (u32 i = 0; descriptors && i < count; i++)
		described += describe(task, fds[i], false, &descriptors[described]);
	od_draft_array(&task->draft, OD_ITEM_DESCRIPTOR, 0, descriptors, sizeof(*descriptors),
		       described);
}

struct fd_list {
	int *fds; /* NULL to count them */
	u32 count;
};

static int list_fd(const void *context, struct file *file, unsigned int fd)
{
	struct fd_list *list = (struct fd_list *)context;

	if (list->fds)
		list->fds[list->count] = fd;
	list->count++;
	return 0;
}

/* After an exec, so no other task shares the table, and both passes see the same. */
void od_describe_all(struct od_task *task)
{
	struct fd_list list = {};

	iterate_fd(current->files, 0, list_fd, &list);
	list = (struct fd_list){ .fds = od_scratch(list.count * sizeof(*list.fds)) };
	if (!list.fds)
		return;
	iterate_fd(current->files, 0, list_fd, &list);
	describe_each(task, list.fds, list.count);
}

void od_describe_passed(struct od_task *task)
{
	const struct od_buffer *control = od_output(&task->call, OD_SLOT_CONTROL);
	int *fds;
	u32 count = control ? od_passed_fds(control->copy, control->stored, &fds) : 0;

	if (count)
		describe_each(task, fds, count);
}

void od_record_open(struct od_task *task)
{
	struct od_descriptor descriptor;

	od_perform(task);
	if (task->call.result < 0 || !describe(task, task->call.result, true, &descriptor))
		return;
	descriptor.open_flags = od_kept_flags(od_open_flags(&task->call));
	od_draft_value(&task->draft, OD_ITEM_DESCRIPTOR, 0, descriptor);
}

static void add_address(struct od_task *task, int type, int fd, int which)
{
	struct file *file __free(fput) = fget(fd);
	struct socket *socket = file ? sock_from_file(file) : NULL;
	struct sockaddr *address = od_scratch(OD_SOCKADDR_MAX);
	int size;

	if (!socket || !address)
		return;
	memset(address, 0, OD_SOCKADDR_MAX);
	size = READ_ONCE(socket->ops)->getname(socket, address, which);
	if (size >= 0)
		od_draft_item(&task->draft, type, 0, address, min(size, OD_SOCKADDR_MAX));
}

void od_record_connection(struct od_task *task)
{
	const struct od_call *call = &task->call;

	od_perform(task);
	if (call->row->family == OD_ACCEPT && call->result >= 0)
		add_address(task, OD_ITEM_PEER, call->result, ANY_PEER_NAME);
	else if (call->row->family != OD_ACCEPT && (!call->result || call->result == -EINPROGRESS))
		add_address(task, OD_ITEM_LOCAL, call->args[0], LOCAL_NAME);
}
