// SPDX-License-Identifier: MIT
/* Calls that make or end descriptors, and what the recorder knows about each. */
#include "kernel/core/hash.h"
#include "kernel/user/files.h"
#include "kernel/user/record/turns.h"

#include <asm/statfs.h>
#include <linux/close_range.h>
#include <linux/magic.h>

#define SETTLING_SECONDS 2
#define MAX_STORED_AGAIN (1 << 20)

static void remember(struct od_task *task, long fd, struct od_fd known)
{
	if ((__u64)fd < od_count(task->process->fds))
		task->process->fds[fd] = known;
	od_stay_ahead(task->process, fd);
}

static bool is_synthetic(struct od_process *process, int fd, const struct stat *status)
{
	static const __u32 kinds[] = { PROC_SUPER_MAGIC,    SYSFS_MAGIC,	CGROUP_SUPER_MAGIC,
				       CGROUP2_SUPER_MAGIC, DEBUGFS_MAGIC,	TRACEFS_MAGIC,
				       SECURITYFS_MAGIC,    SELINUX_MAGIC,	NSFS_MAGIC,
				       DEVPTS_SUPER_MAGIC,  ANON_INODE_FS_MAGIC };
	struct statfs filesystem;

	if (status->st_dev == process->plain_device || od_sys(fstatfs, fd, &filesystem))
		return false;
	for (__u64 i = 0; i < od_count(kinds); i++)
		if (filesystem.f_type == kinds[i])
			return true;
	process->plain_device = status->st_dev;
	return false;
}

static struct od_fd classify(struct od_process *process, int fd, const struct stat *status)
{
	struct od_fd known = { od_mix(status->st_dev, status->st_ino) | 1, .kind = OD_FD_OTHER };

	if ((S_ISREG(status->st_mode) || S_ISDIR(status->st_mode)) &&
	    !is_synthetic(process, fd, status))
		known.kind = S_ISREG(status->st_mode) ? OD_FD_FILE : OD_FD_DIRECTORY;
	return known;
}

const struct od_fd *od_fd(struct od_task *task, int fd)
{
	static const struct od_fd closed;
	struct od_process *process = task->process;
	bool cached = (__u32)fd < od_count(process->fds) && !process->descriptors_vary;
	struct od_fd *known = cached ? &process->fds[fd] : od_scratch(sizeof(*known));
	struct stat status;

	if (cached && known->kind)
		return known;
	if (od_sys(fstat, fd, &status))
		return &closed;
	*known = classify(process, fd, &status);
	return known;
}

/* A small file that has changed since it was stored, such as a configuration, is stored again. */
static __u32 stored_version(struct od_task *task, int fd, const struct stat *status)
{
	struct od_stored stored;

	if (od_stored_find(status, OD_STORED_SETTLED, &stored))
		return stored.file;
	if (od_logging(task) && status->st_size <= MAX_STORED_AGAIN &&
	    (long)status->st_ctime + SETTLING_SECONDS < od_sys(time) &&
	    od_store_file(task->ring.channel, fd, 0, &stored) && stored.flags & OD_STORED_SETTLED)
		return stored.file;
	return 0;
}

bool od_describe(struct od_task *task, int fd, int flags, struct od_descriptor *descriptor)
{
	int type = OD_SOCK_STREAM, size = sizeof(type);
	struct stat status;
	struct od_fd known;

	if (od_sys(fstat, fd, &status))
		return false;
	known = classify(task->process, fd, &status);
	if (flags < 0)
		flags = od_sys(fcntl, fd, F_GETFL) | (od_sys(fcntl, fd, F_GETFD) ? O_CLOEXEC : 0);
	else if (known.kind == OD_FD_FILE && !(flags & (O_ACCMODE | O_PATH)))
		known.file = stored_version(task, fd, &status);
	if (S_ISSOCK(status.st_mode))
		od_sys(getsockopt, fd, OD_SOL_SOCKET, OD_SO_TYPE, &type, &size);
	*descriptor =
		(struct od_descriptor){ fd,	    flags,	    status.st_mode, 0,
					known.file, status.st_rdev, status.st_dev,  status.st_ino };
	if (known.kind == OD_FD_OTHER && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		descriptor->flags |= OD_DESCRIPTOR_SYNTHETIC;
	if (type != OD_SOCK_STREAM)
		descriptor->flags |= OD_DESCRIPTOR_DATAGRAM;
	known.opened = task->time;
	remember(task, fd, known);
	return true;
}

void od_describe_passed(struct od_task *task)
{
	const struct od_buffer *control = od_output(&task->call, OD_SLOT_CONTROL);
	struct od_descriptor *descriptors;
	__u32 count, described = 0;
	int *fds;

	count = control ? od_passed_fds(control->copy, control->stored, &fds) : 0;
	if (!count)
		return;
	descriptors = od_scratch(count * sizeof(*descriptors));
	for (__u32 i = 0; descriptors && i < count; i++)
		described += od_describe(task, fds[i], -1, &descriptors[described]);
	od_draft_array(&task->draft, OD_ITEM_DESCRIPTOR, 0, descriptors, sizeof(*descriptors),
		       described);
}

void od_note_closing(struct od_task *task)
{
	if (task->call.args[0] < od_count(task->process->fds))
		task->process->fds[task->call.args[0]].closed = od_max(task->time, task->ring.time);
}

/* An open that changes a file is timed at its start, but may get a number that is freed later. */
static void follow_closing(struct od_task *task, __u64 fd)
{
	const struct od_process *process = task->process;

	if (fd < od_count(process->fds))
		task->time = od_max(task->time,
				    od_max(process->fds[fd].closed, process->range_closed) + 1);
}

void od_record_open(struct od_task *task)
{
	bool threaded = task->process->threads > 1;
	struct od_descriptor descriptor;

	if (threaded) {
		od_space.opened_at = od_now();
		od_add(&od_space.opening, 1);
	}
	od_perform(task);
	if (threaded) {
		od_add(&od_space.opening, -1);
		follow_closing(task, task->call.result);
	}
	if (task->call.result < 0 ||
	    !od_describe(task, task->call.result, od_kept_flags(od_open_flags(&task->call)),
			 &descriptor))
		return;
	od_draft_value(&task->draft, OD_ITEM_DESCRIPTOR, 0, descriptor);
	if (descriptor.flags & OD_DESCRIPTOR_SYNTHETIC &&
	    od_lists_mappings(od_input(&task->call, task->call.row->args[0].type == OD_ARG_DIRFD)
				      ?: ""))
		remember(task, descriptor.fd,
			 (struct od_fd){ .kind = OD_FD_OTHER, .lists_mappings = true });
}

void od_record_create(struct od_task *task)
{
	__u8 kind = task->call.number == __NR_socket ? OD_FD_SOCKET : OD_FD_UNSEEN;

	od_perform(task);
	remember(task, task->call.result, (struct od_fd){ .kind = kind });
}

void od_record_pair(struct od_task *task)
{
	const struct od_buffer *ends = od_output(&task->call, OD_SLOT_OTHER);

	od_perform(task);
	if (ends && ends->stored)
		od_stay_ahead(task->process, ((int *)ends->copy)[1]);
}

void od_record_duplicate(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (call->number == __NR_dup2 || call->number == __NR_dup3)
		od_vacate(task->process, call->args[1]);
	od_perform(task);
	remember(task, call->result,
		 od_is_listing(task->process, call->args[0]) ? task->process->fds[call->args[0]]
							     : (struct od_fd){ 0 });
}

static long close_around_hidden(struct od_process *process, __u64 first, __u64 last, int flags)
{
	long result = first > last ? -EINVAL : 0;

	while (!result && first <= last) {
		__u64 end = last + 1;

		for (int i = 0; i < OD_HIDDEN; i++)
			if ((__u32)process->hidden[i] >= first)
				end = od_min(end, (__u32)process->hidden[i]);
		if (end > first)
			result = od_sys(close_range, first, end - 1, flags);
		first = end + 1;
	}
	return result;
}

void od_record_close(struct od_task *task)
{
	struct od_call *call = &task->call;
	__u32 first = call->args[0], last = call->args[1];

	if (call->number == __NR_close) {
		remember(task, first, (struct od_fd){ 0 });
		return od_perform(task);
	}
	for (__u64 fd = first; fd <= last && fd < od_count(task->process->fds); fd++)
		if (task->process->fds[fd].kind)
			remember(task, fd, (struct od_fd){ 0 });
	if (call->args[2] & CLOSE_RANGE_UNSHARE)
		od_note_unsharing(task->process, CLONE_FILES);
	task->process->range_closed = task->time = od_now();
	call->result = close_around_hidden(task->process, first, last, call->args[2]);
}

static void add_address(struct od_task *task, int type, long number, int fd)
{
	char *address = od_scratch(OD_SOCKADDR_MAX);
	__u32 size = OD_SOCKADDR_MAX;

	if (!od_syscall6(number, fd, (long)address, (long)&size, 0, 0, 0))
		od_draft_item(&task->draft, type, 0, address, od_min(size, (__u32)OD_SOCKADDR_MAX));
}

void od_record_connection(struct od_task *task)
{
	struct od_call *call = &task->call;
	const struct od_buffer *peer;

	od_perform(task);
	if (call->row->family != OD_ACCEPT) {
		if (!call->result || call->result == -EINPROGRESS)
			add_address(task, OD_ITEM_LOCAL, __NR_getsockname, call->args[0]);
		return;
	}
	if (call->result < 0)
		return;
	remember(task, call->result, (struct od_fd){ .kind = OD_FD_SOCKET });
	peer = od_output(call, OD_SLOT_ADDRESS);
	if (peer && peer->stored == *(__u32 *)peer[1].copy)
		od_draft_item(&task->draft, OD_ITEM_PEER, 0, peer->copy, peer->stored);
	else
		add_address(task, OD_ITEM_PEER, __NR_getpeername, call->result);
}
