// SPDX-License-Identifier: MIT
/* Calls that bring in bulk data. What came from a stored file is logged as a range of it. */
#include "kernel/user/files.h"
#include "kernel/user/record/turns.h"
#include "kernel/user/loans.h"

static bool is_unchanged(int fd, __u32 file)
{
	struct od_stored stored;
	struct stat status;

	if (!file || od_sys(fstat, fd, &status))
		return false;
	stored = od_version_of(&status);
	stored.file = file;
	return !memcmp(&stored, &od_task()->posted, sizeof(stored)) ||
	       (od_stored_find(&status, OD_STORED_SETTLED, &stored) && stored.file == file);
}

static __u64 position_of(int fd)
{
	return od_sys(lseek, fd, 0, SEEK_CUR);
}

/* Returns 0 if the socket has no such option. Of a name, it gives the first bytes. */
static int option_of(int fd, int level, int name)
{
	int value = 0, size = sizeof(value);

	od_sys(getsockopt, fd, level, name, &value, &size);
	return value;
}

static bool discards(const struct od_call *call)
{
	int fd = call->passed[0];

	/* Kernel TLS takes no notice of the flag. */
	return od_trunc_discards(option_of(fd, OD_SOL_SOCKET, OD_SO_DOMAIN),
				 option_of(fd, OD_SOL_SOCKET, OD_SO_TYPE),
				 option_of(fd, OD_SOL_SOCKET, OD_SO_PROTOCOL), od_io_flags(call)) &&
	       !option_of(fd, OD_SOL_TCP, OD_TCP_ULP);
}

/* The engine reads the bytes, since a changed program may want them. */
static void record_discarding(struct od_task *task)
{
	struct od_call *call = &task->call;

	call->data.discards = true;
	if (!(od_io_flags(call) & OD_MSG_WAITALL))
		call->data.size = od_min(call->data.size, OD_MAX_COPIED);
	call->result = od_stage(call);
	if (call->result)
		return;
	if (call->number == __NR_recvfrom)
		call->passed[2] = call->data.size;
	call->passed[call->number == __NR_recvfrom ? 3 : 2] &= ~OD_MSG_TRUNC;
	od_perform(task);
	od_capture_data(&task->draft, call);
}

void od_record_read(struct od_task *task)
{
	struct od_call *call = &task->call;
	int fd = call->args[0];
	struct od_range range = { .offset = od_io_offset(call) };
	bool seeks = range.offset == OD_NO_OFFSET;

	if (call->flow && od_is_listing(task->process, fd) && od_fd(task, fd)->kind == OD_FD_OTHER)
		return od_read_mappings(task);
	if (call->flow && od_io_flags(call) & OD_MSG_TRUNC && discards(call))
		return record_discarding(task);
	if (call->flow && call->data.size >= OD_MIN_RANGE)
		range.file = od_fd(task, fd)->file;
	if (range.file && seeks)
		range.offset = position_of(fd);
	od_perform(task);
	od_describe_passed(task);
	/* Another task may share the offset, and have moved it. */
	if (call->result < OD_MIN_RANGE || !is_unchanged(fd, range.file) ||
	    (seeks && position_of(fd) != range.offset + call->result))
		return od_capture_data(&task->draft, call);
	od_capture_read_range(&task->draft, call, range.file, range.offset);
}

/* The bytes never passed through the program, so they are read again. */
static void capture_moved(struct od_task *task, int fd, __u64 offset)
{
	long size = task->call.result;
	char *bytes = od_scratch(size);

	if (!bytes || od_sys(pread64, fd, bytes, size, offset) != size)
		return od_session_stop(OD_SENT_FILE_SHRANK);
	od_capture_moved(&task->draft, bytes, size);
}

/* Copies what a pipe holds, and leaves it there. Waits as a splice with @flags would. */
static long preview_pipe(struct od_task *task, int fd, char *bytes, __u64 size, int flags)
{
	__u32 loan = od_loan_begin();
	int ends[2];
	long result = od_sys(pipe2, ends, O_CLOEXEC);

	for (int i = 0; !result && task->process->threads > 1 && i < 2; i++)
		ends[i] = od_set_aside(ends[i]);
	od_loan_end(loan);
	if (result)
		return result;
	od_leave(task);
	result = od_call_kernel(task, __NR_tee, (__u64[6]){ fd, ends[1], size, flags });
	if (result > 0)
		result = od_sys(read, ends[0], bytes, result);
	od_sys(close, ends[0]);
	od_sys(close, ends[1]);
	return result;
}

/* Likewise, for a pipe or a socket. */
static long preview(struct od_task *task, int fd, char *bytes, __u64 size, int flags)
{
	struct stat status;

	if (od_sys(fstat, fd, &status) || !S_ISSOCK(status.st_mode))
		return preview_pipe(task, fd, bytes, size, flags);
	od_leave(task);
	return od_call_kernel(task, __NR_recvfrom,
			      (__u64[6]){ fd, (__u64)bytes, size, OD_MSG_PEEK });
}

/* Any other source gets EINVAL, as many do from the kernel. */
static void record_splice(struct od_task *task, int fd)
{
	struct od_call *call = &task->call;
	__u64 size = od_min(call->args[4], OD_MAX_SPLICED);
	char *bytes = od_scratch(OD_MAX_SPLICED);

	call->result = call->number == __NR_splice ? preview(task, fd, bytes, size, call->args[5])
						   : -EINVAL;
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
	const __u64 *offset = od_input(call, args.from_offset);
	int fd = call->args[args.from];
	struct od_fd source = *od_fd(task, fd);
	__u64 start;

	if (source.kind != OD_FD_FILE && source.kind != OD_FD_UNSEEN)
		return record_splice(task, fd);
	if (!source.file)
		call->passed[args.size] = od_min(call->args[args.size], OD_MAX_COPIED);
	start = offset ? *offset : position_of(fd);
	od_perform(task);
	if (call->result <= 0)
		return;
	if (!offset && position_of(fd) != start + call->result)
		return od_session_stop(OD_OFFSET_SHARED);
	/* The kernel sends from the file's own pages, so no check can rule out a change just now.
	 */
	if (!od_is_fresh(task, &source) && !is_unchanged(fd, source.file))
		return capture_moved(task, fd, start);
	od_capture_sent_range(&task->draft, call, source.file, start);
}

static long record_message(__u64 number, const __u64 *args)
{
	struct od_task *task = od_task();

	od_scratch_reset(&task->scratch);
	od_begin_call(task, number, args);
	if (number == __NR_recvmsg)
		od_record_read(task);
	else
		od_perform(task);
	od_finish_call(task);
	task->unrestartable = true;
	return task->cpu.regs.rax;
}

static long forbid_message(__u64 number, const __u64 *args)
{
	struct od_task *task = od_task();
	long result = task->call.result;

	od_begin_call(task, number, args);
	task->call.result = od_min(result, -1);
	od_finish_filtered(task);
	return task->call.result;
}

void od_record_batch(struct od_task *task, bool forbidden)
{
	__u64 number = task->call.number;

	task->cpu.regs.rax = task->call.result =
		od_split_batch(&task->call, forbidden ? forbid_message : record_message);
	task->call.number = number;
}
