// SPDX-License-Identifier: MIT
/* Calls that make or end descriptors, and what the recorder knows about each. */
#include "kernel/core/synthetic.h"
#include "kernel/user/files.h"
#include "kernel/user/record/posts.h"

#include <asm/statfs.h>
#include <linux/close_range.h>

static void remember(struct od_task *task, long fd, struct od_fd known)
{
	if ((__u64)fd < od_count(task->process->fds))
		task->process->fds[fd] = known;
	od_stay_ahead(task->process, fd);
}

static bool is_synthetic(struct od_process *process, int fd, const struct stat *status)
{
	struct statfs filesystem;

	if (status->st_dev == process->plain_device || od_sys(fstatfs, fd, &filesystem))
		return false;
	if (od_is_synthetic_system(filesystem.f_type))
		return true;
	process->plain_device = status->st_dev;
	return false;
}

static struct od_fd classify(struct od_process *process, int fd, const struct stat *status)
{
	struct od_fd known = { od_identity_of(status->st_dev, status->st_ino),
			       .kind = OD_FD_OTHER };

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

static __u32 stored_contents(struct od_task *task, int fd, const struct stat *status)
{
	struct od_stored version = od_version_of(status);

	return od_post_opened(task, fd, status)
		       ?: od_store_opened(od_session,
					  &(struct od_open_file){ task->ring.channel, fd },
					  &version);
}

bool od_describe(struct od_task *task, int fd, int flags, struct od_descriptor *descriptor)
{
	int type = OD_SOCK_STREAM, size = sizeof(type);
	bool opened = flags >= 0;
	struct stat status;
	struct od_fd known;

	if (od_sys(fstat, fd, &status))
		return false;
	known = classify(task->process, fd, &status);
	if (!opened)
		flags = od_sys(fcntl, fd, F_GETFL) | (od_sys(fcntl, fd, F_GETFD) ? O_CLOEXEC : 0);
	if (S_ISSOCK(status.st_mode))
		od_sys(getsockopt, fd, OD_SOL_SOCKET, OD_SO_TYPE, &type, &size);
	*descriptor = (struct od_descriptor){
		.fd = fd,
		.open_flags = flags,
		.mode = status.st_mode,
		.flags = od_descriptor_flags(status.st_mode, known.kind == OD_FD_OTHER, type),
		.rdev = status.st_rdev,
		.device = status.st_dev,
		.inode = status.st_ino,
	};
	if (opened && od_reads_contents(descriptor))
		descriptor->file = known.file = stored_contents(task, fd, &status);
	known.opened = task->time;
	known.opener = task->id;
	if (opened)
		task->opened = (struct od_opened){ task->syncs, fd, status };
	remember(task, fd, known);
	return true;
}

static bool describe_received(int fd, struct od_descriptor *descriptor)
{
	return od_describe(od_task(), fd, -1, descriptor);
}

void od_describe_passed(struct od_task *task)
{
	od_capture_passed(&task->draft, &task->call, describe_received);
}

void od_forget_fd(struct od_task *task, __u64 fd, __u64 time)
{
	if (fd < od_count(task->process->fds))
		task->process->fds[fd] =
			(struct od_fd){ .closed = time ? od_max(time, task->ring.time) : 0 };
}

bool od_describe_opened(struct od_task *task, long result, int flags, const char *path,
			struct od_descriptor *descriptor)
{
	bool is_open = result >= 0 && od_describe(task, result, od_kept_flags(flags), descriptor);

	od_post_opened(task, result, NULL);
	if (is_open && descriptor->flags & OD_DESCRIPTOR_SYNTHETIC && od_lists_mappings(path ?: ""))
		remember(task, result,
			 (struct od_fd){ .kind = OD_FD_OTHER, .lists_mappings = true });
	return is_open;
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

	od_perform(task);
	if (threaded)
		follow_closing(task, task->call.result);
	if (od_describe_opened(task, task->call.result, od_open_flags(&task->call),
			       od_input(&task->call, task->call.row->args[0].type == OD_ARG_DIRFD),
			       &descriptor))
		od_draft_value(&task->draft, OD_ITEM_DESCRIPTOR, 0, descriptor);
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
		od_forget_fd(task, first, 0);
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

/* Returns the address's family, or 0. */
static int add_address(struct od_task *task, int type, long number, int fd)
{
	__u16 *address = od_scratch(OD_SOCKADDR_MAX);
	__u32 size = OD_SOCKADDR_MAX;

	if (od_syscall6(number, fd, (long)address, (long)&size, 0, 0, 0))
		return 0;
	od_draft_item(&task->draft, type, 0, address, od_min(size, (__u32)OD_SOCKADDR_MAX));
	return *address;
}

/* A change may ask who is at the other end. */
static void add_credentials(struct od_task *task, int fd)
{
	__u32 size = 3 * sizeof(__u32), *ids = od_scratch(size);

	if (!od_sys(getsockopt, fd, OD_SOL_SOCKET, OD_SO_PEERCRED, ids, &size))
		od_draft_item(&task->draft, OD_ITEM_CREDENTIALS, 0, ids, size);
}

void od_record_connection(struct od_task *task)
{
	struct od_call *call = &task->call;
	const struct od_buffer *peer;
	int family;

	od_perform(task);
	if (od_address_item(call) == OD_ITEM_LOCAL &&
	    add_address(task, OD_ITEM_LOCAL, __NR_getsockname, call->args[0]) == OD_AF_UNIX &&
	    call->row->family == OD_CONNECT)
		add_credentials(task, call->args[0]);
	if (od_address_item(call) != OD_ITEM_PEER)
		return;
	if (od_freeze()->expected && !od_freeze()->had_client &&
	    od_swap_if(&od_freeze()->had_client, false, true))
		od_tell(OD_ASK_CLIENT, task->time, "");
	remember(task, call->result, (struct od_fd){ .kind = OD_FD_SOCKET });
	peer = od_output(call, OD_SLOT_ADDRESS);
	if (peer && peer->stored == *(__u32 *)peer[1].copy) {
		od_draft_item(&task->draft, OD_ITEM_PEER, 0, peer->copy, peer->stored);
		family = peer->stored ? *(__u8 *)peer->copy : 0;
	} else {
		family = add_address(task, OD_ITEM_PEER, __NR_getpeername, call->result);
	}
	if (family == OD_AF_UNIX)
		add_credentials(task, call->result);
}
