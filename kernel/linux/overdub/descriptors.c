// SPDX-License-Identifier: GPL-2.0
/* Calls that make descriptors or connect them, and what the log says about each. */
#include <linux/fdtable.h>
#include <linux/fs.h>
#include <linux/net.h>

#include "calls.h"
#include "kernel/core/synthetic.h"

/* The @peer of getname() that accept() itself uses. It works after the peer has gone. */
#define LOCAL_NAME 0
#define ANY_PEER_NAME 2

static bool is_synthetic(const struct file *file)
{
	return od_is_synthetic_system(file_inode(file)->i_sb->s_magic);
}

bool od_is_plain_file(const struct file *file)
{
	return S_ISREG(file_inode(file)->i_mode) && !is_synthetic(file);
}

static bool describe_file(int fd, struct file *file, struct od_descriptor *descriptor)
{
	const struct socket *socket;
	struct kstat status;

	if (!file || vfs_getattr(&file->f_path, &status, STATX_BASIC_STATS, AT_STATX_SYNC_AS_STAT))
		return false;
	socket = sock_from_file(file);
	*descriptor = (struct od_descriptor){
		.fd = fd,
		.open_flags = file->f_flags | (get_close_on_exec(fd) ? O_CLOEXEC : 0),
		.mode = status.mode,
		.flags = od_descriptor_flags(status.mode, is_synthetic(file),
					     socket ? socket->type : SOCK_STREAM),
		.rdev = new_encode_dev(status.rdev),
		.device = new_encode_dev(status.dev),
		.inode = status.ino,
	};
	return true;
}

static bool describe(int fd, struct od_descriptor *descriptor)
{
	struct file *file __free(fput) = fget_raw(fd);

	return describe_file(fd, file, descriptor);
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
	od_capture_descriptors(&task->draft, list.fds, list.count, describe);
}

void od_describe_passed(struct od_task *task)
{
	od_capture_passed(&task->draft, &task->call, describe);
}

void od_record_open(struct od_task *task)
{
	const struct od_call *call = &task->call;
	struct file *file __free(fput) = NULL;
	struct od_descriptor descriptor;

	od_perform(task);
	if (call->result >= 0)
		file = fget_raw(call->result);
	if (!describe_file(call->result, file, &descriptor))
		return;
	descriptor.open_flags = od_kept_flags(od_open_flags(call));
	if (od_reads_contents(&descriptor))
		descriptor.file = od_store_again(task, file);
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
	if (od_address_item(call) == OD_ITEM_PEER)
		add_address(task, OD_ITEM_PEER, call->result, ANY_PEER_NAME);
	else if (od_address_item(call) == OD_ITEM_LOCAL)
		add_address(task, OD_ITEM_LOCAL, call->args[0], LOCAL_NAME);
}
