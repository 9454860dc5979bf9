// SPDX-License-Identifier: GPL-2.0
/* Calls that bring in bulk data. What came from a stored file is logged as a range of it. */
#include <linux/fs.h>
#include <linux/mman.h>
#include <linux/net.h>
#include <linux/pipe_fs_i.h>
#include <linux/splice.h>
#include <net/inet_connection_sock.h>

#include "calls.h"
#include "member.h"

/*
 * Where the call's bytes began, or a negative number if another user of @file has moved its
 * position too. @before is that position as the call began.
 */
static loff_t start_of(const struct od_call *call, struct file *file, u64 offset, loff_t before)
{
	if (offset != OD_NO_OFFSET)
		return offset;
	return READ_ONCE(file->f_pos) - before == call->result ? before : -1;
}

static bool discards(const struct od_call *call)
{
	struct file *file __free(fput) = fget(call->args[0]);
	struct socket *socket = file ? sock_from_file(file) : NULL;
	struct sock *sk = socket ? socket->sk : NULL;

	/* Kernel TLS takes no notice of the flag. */
	return sk &&
	       od_trunc_discards(sk->sk_family, sk->sk_type, sk->sk_protocol, od_io_flags(call)) &&
	       !(sk_is_tcp(sk) && inet_csk_has_ulp(sk));
}

void od_record_read(struct od_task *task)
{
	struct od_call *call = &task->call;
	bool large = call->flow && call->data.size >= OD_MIN_RANGE;
	struct file *file __free(fput) = large ? fget(call->args[0]) : NULL;
	loff_t start = file ? READ_ONCE(file->f_pos) : 0;
	u32 id = 0;

	call->data.discards = od_io_flags(call) & OD_MSG_TRUNC && discards(call);
	od_perform(task);
	od_describe_passed(task);
	if (file && call->result >= OD_MIN_RANGE && od_is_plain_file(file)) {
		start = start_of(call, file, od_io_offset(call), start);
		id = start >= 0 ? od_stored_id(task, file) : 0;
	}
	if (!id)
		return od_capture_data(&task->draft, call);
	od_capture_read_range(&task->draft, call, id, start);
}

/* The bytes never passed through the program, so they are read again. */
static void capture_moved(struct od_task *task, struct file *file, loff_t start)
{
	long size = task->call.result;
	char *bytes = od_scratch(size);

	if (!bytes || kernel_read(file, bytes, size, &start) != size)
		return od_stop(task->recording, OD_SENT_FILE_SHRANK);
	od_capture_moved(&task->draft, bytes, size);
}

/* Copies what a pipe or socket holds, and leaves it there. Waits as a splice with @flags would. */
static long preview(struct file *file, char *bytes, size_t size, unsigned int flags)
{
	struct socket *socket = sock_from_file(file);
	struct kvec vector = { bytes, size };
	struct msghdr message = {};
	struct file *ends[2];
	long result;

	if (socket)
		return kernel_recvmsg(socket, &message, &vector, 1, size,
				      MSG_PEEK | (file->f_flags & O_NONBLOCK ? MSG_DONTWAIT : 0));
	result = create_pipe_files(ends, 0);
	if (result)
		return result;
	result = do_tee(file, ends[1], size, flags);
	if (result > 0)
		result = kernel_read(ends[0], bytes, result, NULL);
	fput(ends[0]);
	fput(ends[1]);
	return result;
}

/* Any other source gets EINVAL, as many do without the recorder. */
static void record_splice(struct od_task *task, struct file *file)
{
	struct od_call *call = &task->call;
	size_t size = min_t(u64, call->args[4], OD_MAX_SPLICED);
	char *bytes = call->number == __NR_splice ? od_scratch(size) : NULL;

	call->result = bytes ? preview(file, bytes, size, call->args[5]) : -EINVAL;
	task->time = od_now();
	if (call->result <= 0)
		return;
	call->passed[4] = call->result;
	od_perform(task);
	if (call->result > 0)
		od_capture_moved(&task->draft, bytes, call->result);
}

void od_record_transfer(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_transfer args = od_transfer_of(call->number);
	const u64 *offset = od_input(call, args.from_offset);
	struct file *file __free(fput) = fget(call->args[args.from]);
	loff_t start;
	u32 id;

	if (!file) {
		call->result = -EBADF;
		return;
	}
	/* The second test is that of kernel_read(), which warns if it fails. */
	if (!od_is_plain_file(file) || !file->f_op->read_iter || file->f_op->read)
		return record_splice(task, file);
	if (!od_stored_id(task, file))
		call->passed[args.size] = min_t(u64, call->args[args.size], OD_MAX_COPIED);
	start = READ_ONCE(file->f_pos);
	od_perform(task);
	if (call->result <= 0)
		return;
	start = start_of(call, file, offset ? *offset : OD_NO_OFFSET, start);
	if (start < 0)
		return od_stop(task->recording, OD_OFFSET_SHARED);
	id = od_stored_id(task, file);
	if (!id)
		return capture_moved(task, file, start);
	od_capture_sent_range(&task->draft, call, id, start);
}

static void add_mapped(struct od_task *task, struct file *file)
{
	const struct od_call *call = &task->call;
	const struct inode *inode = file_inode(file);
	bool shared = (call->args[3] & MAP_TYPE) != MAP_PRIVATE;

	if (!S_ISREG(inode->i_mode))
		return od_warn_of_device(new_encode_dev(inode->i_rdev));
	if (shared && file->f_mode & FMODE_WRITE && !od_writer_must_store(task, file))
		return;
	if (!od_store_mapped(task, file, 0, !shared && call->args[2] & PROT_EXEC))
		od_warn_unstored();
}

/* Where a file's pages begin in the range, or else its end. */
static u64 end_of_anonymous(u64 start, u64 end)
{
	VMA_ITERATOR(iterator, current->mm, start);
	struct vm_area_struct *vma;

	if (start >= end)
		return end;
	guard(od_mappings)(current->mm);
	for_each_vma_range(iterator, vma, end)
		if (!vma_is_anonymous(vma))
			return max_t(u64, start, vma->vm_start);
	return end;
}

static void free_at_once(struct od_task *task)
{
	struct od_call *call = &task->call;
	u64 stop = end_of_anonymous(call->args[0], call->args[0] + call->args[1]);

	od_begin_freeing(call, stop);
	od_perform(task);
	od_end_freeing(call, stop);
}

void od_record_memory(struct od_task *task)
{
	struct od_call *call = &task->call;
	bool maps_file = call->number == __NR_mmap && !(call->args[3] & MAP_ANONYMOUS);
	struct file *file __free(fput) = maps_file ? fget(call->args[4]) : NULL;

	if (od_frees_lazily(call))
		return free_at_once(task);
	od_perform(task);
	if (file && !od_failed(call->result))
		add_mapped(task, file);
}
