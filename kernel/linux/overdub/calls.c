// SPDX-License-Identifier: GPL-2.0
/* The path of every system call that a recorded task makes. */
#include <linux/compat.h>
#include <linux/fs.h>
#include <linux/nospec.h>
#include <linux/overdub.h>
#include <linux/sched/signal.h>
#include <linux/seccomp.h>
#include <linux/sem.h>
#include <linux/syscalls.h>
#include <linux/uaccess.h>

#include <asm/syscall.h>

#include "calls.h"
#include "crew.h"
#include "recording.h"

static long call_kernel(u64 number, const u64 *args)
{
	/* A call takes its arguments from here, and finds the task's real registers by itself. */
	struct pt_regs regs = *current_pt_regs();

	if (number >= NR_syscalls)
		return __x64_sys_ni_syscall(&regs);
	regs.di = args[0];
	regs.si = args[1];
	regs.dx = args[2];
	regs.r10 = args[3];
	regs.r8 = args[4];
	regs.r9 = args[5];
	return x64_sys_call(&regs, array_index_nospec(number, NR_syscalls));
}

/* What cannot be read is logged as zeros. The call cannot have used it either. */
static void read_data(struct od_data *data)
{
	data->staged = od_scratch(data->moved);
	if (!data->staged)
		data->moved = 0;
	for (u64 i = 0, done = 0; done < data->moved; i++) {
		u64 size = min_t(u64, data->vectors[i].iov_len, data->moved - done);

		od_peek(data->staged + done, (u64)data->vectors[i].iov_base, size);
		done += size;
	}
}

/* Of the set that @call names, and at most @limit. Only ipc/sem.c can see its size. */
static u32 count_semaphores(const struct od_call *call, u32 limit)
{
	u32 count = 0;

	while (count < limit) {
		u64 args[6] = { call->args[0], (count + limit) / 2, GETVAL };

		if (call_kernel(__NR_semctl, args) < 0)
			limit = args[1];
		else
			count = args[1] + 1;
	}
	return count;
}

static void read_outputs(struct od_call *call)
{
	struct od_buffer *values = od_output(call, OD_SLOT_OTHER);

	/* Its room is a guess, and what follows the array is none of the call's business. */
	if (values && call->irregular == OD_SHAPE_SEMAPHORES)
		values->room = count_semaphores(call, values->room / sizeof(u16)) * sizeof(u16);
	od_for_each_bit(slot, call->has_output) {
		struct od_buffer *buffer = &call->outputs[slot];

		if (buffer->before || !od_failed(call->result))
			od_peek(buffer->copy, buffer->address, buffer->room);
	}
	od_measure(call);
	if (call->flow && call->data.moved)
		read_data(&call->data);
	/* Its name or its control data may still be a pointer into the program. */
	if (call->unreadable)
		call->message = NULL;
}

static void note_closing(struct od_task *task)
{
	s64 time = max(task->time, task->ring.time), known = atomic64_read(&task->process->closed);

	while (known < time && !atomic64_try_cmpxchg(&task->process->closed, &known, time))
		;
}

void od_perform(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_order order = od_order_enter(task);
	enum od_timing timing = od_timing_of(call, order.serial);
	bool resumes = task->resumable == call->number;

	if (timing == OD_TIMED_AT_START)
		task->time = od_now();
	if (call->row->family == OD_CLOSE)
		note_closing(task);
	call->result = call_kernel(resumes ? __NR_restart_syscall : call->number, call->passed);
	if (od_redirects_paths(call))
		atomic64_inc(&task->recording->redirections);
	od_order_leave(task, order);
	/* It may have got a number that another thread freed after it began. */
	if (timing == OD_TIMED_AT_START && call->row->family == OD_OPEN)
		task->time = max_t(u64, task->time, atomic64_read(&task->process->closed) + 1);
	if (timing == OD_TIMED_AT_END && !task->program)
		task->time = od_now();
	read_outputs(call);
}

static void record_plain(struct od_task *task)
{
	od_perform(task);
	od_capture_data(&task->draft, &task->call);
}

static void record_unknown(struct od_task *task)
{
	record_plain(task);
	od_warn_unknown(&task->call);
}

void od_record_refused(struct od_task *task)
{
	od_refuse(&task->call);
}

static void record_futex(struct od_task *task)
{
	if (od_is_withheld(&task->call))
		return od_record_refused(task);
	od_perform(task);
	od_measure_futex(&task->call);
}

static void (*const handlers[OD_FAMILY_COUNT])(struct od_task *task) = {
	[OD_UNKNOWN] = record_unknown,
	[OD_REFUSED] = od_record_refused,
	[OD_MEMORY] = od_record_memory,
	[OD_OPEN] = od_record_open,
	[OD_READ] = od_record_read,
	[OD_TRANSFER] = od_record_transfer,
	[OD_BIND] = od_record_connection,
	[OD_CONNECT] = od_record_connection,
	[OD_ACCEPT] = od_record_connection,
	[OD_CLONE] = od_record_clone,
	[OD_EXEC] = od_record_exec,
	[OD_EXIT] = od_record_exit,
	[OD_FUTEX] = record_futex,
};

static void begin_call(struct od_task *task, u64 number, const u64 *args)
{
	struct od_call *call = &task->call;

	task->time = 0;
	task->unlogged = true;
	od_gather(call, number, args);
	memcpy(call->passed, args, sizeof(call->passed));
	od_draft_call(&task->draft, call);
	od_crew_before_call(task);
}

static void record_call(struct od_task *task, u64 number, const u64 *args)
{
	struct od_call *call = &task->call;

	begin_call(task, number, args);
	od_for_each_bit(arg, call->has_input)
		if (od_is_path(call->row->args[arg].type) && call->row->family != OD_EXEC)
			od_note_path(task, od_path_base(call, arg), call->inputs[arg].bytes,
				     od_path_request(call, arg));
	(handlers[call->row->family] ?: record_plain)(task);
}

void od_finish_call(struct od_task *task)
{
	task->unlogged = false;
	od_capture(&task->draft, &task->call);
	od_commit(task);
}

void od_finish_restarted(struct od_task *task, const struct pt_regs *regs)
{
	struct od_call *call = &task->call;

	if (call->result == -ERESTART_RESTARTBLOCK && regs->ax == __NR_restart_syscall)
		task->resumable = call->number;
	/* For -ERESTARTSYS, replay looks at the handler that it has, which may be another. */
	call->result = regs->ax == -EINTR && call->result != -ERESTARTSYS ? -EINTR : OD_RESTART;
	od_finish_call(task);
}

static bool is_restart(long result)
{
	return result == -ERESTARTSYS || result == -ERESTARTNOINTR || result == -ERESTARTNOHAND ||
	       result == -ERESTART_RESTARTBLOCK;
}

/* A batch that was refused is logged as its first message. */
static long record_answered_message(__u64 number, const __u64 *args)
{
	struct od_task *task = current->overdub;
	long result = task->call.result;

	begin_call(task, number, args);
	task->call.result = result;
	return result;
}

/* Seccomp or a tracer has answered. A filter that raises SIGSYS leaves the number as the result. */
static void record_answered(struct od_task *task, u64 number, const u64 *args, long result)
{
	struct od_call *call = &task->call;

	if (result >= 0 && sigismember(&current->pending.signal, SIGSYS))
		result = __x64_sys_ni_syscall(current_pt_regs());
	if (od_row_of(number, args)->family == OD_BATCH && result < 0) {
		od_gather(call, number, args);
		call->result = result;
		od_split_batch(call, record_answered_message);
	} else {
		begin_call(task, number, args);
		call->result = result;
	}
	/* Replay has only the filters that the program installs. */
	if (seccomp_mode(&current->seccomp) && !task->recording->confined && !current->ptrace)
		od_draft_item(&task->draft, OD_ITEM_FILTERED, 0, "", 0);
}

/* A message is logged when the next one begins, since its size is stored in between. */
static long record_message(__u64 number, const __u64 *args)
{
	struct od_task *task = current->overdub;

	if (task->unlogged)
		od_finish_call(task);
	od_scratch_reset(task);
	record_call(task, number, args);
	return task->call.result;
}

static long record_batch(struct od_task *task, u64 number, const u64 *args)
{
	struct od_call *call = &task->call;
	long result;

	od_gather(call, number, args);
	result = od_split_batch(call, record_message);
	if (result > 0 && is_restart(call->result))
		call->result = OD_RESTART;
	return result;
}

/*
 * The task has not arrived at a sync point, so it must acquire no page. copy_from_user_nofault()
 * would object to its shadow page table.
 */
static int peek_owned(void *to, __u64 from, __u64 size)
{
	size_t left = size;

	pagefault_disable();
	if (access_ok(u64_to_user_ptr(from), size))
		left = __copy_from_user_inatomic(to, u64_to_user_ptr(from), size);
	pagefault_enable();
	return left ? -EFAULT : 0;
}

static bool signal_goes_first(struct od_task *task, u64 number, const u64 *args)
{
	return task->signal_waits && task->resumable < 0 &&
	       od_signal_goes_first(number, args, ktime_get_ns() - task->signal_came > OD_OVERDUE,
				    peek_owned);
}

static long record(struct od_task *task, struct pt_regs *regs, bool answered, const u64 *args)
{
	u64 number = regs->orig_ax;
	const struct od_row *row;
	long result;

	/* Replay has no such call, and starts the first one again. */
	if (number == __NR_restart_syscall && task->resumable >= 0)
		number = task->resumable;
	else
		task->resumable = -1;
	row = od_row_of(number, args);

	/* With no message it has no event, and so is no sync point. */
	if (row->family == OD_BATCH && !(u32)args[2])
		return answered ? regs->ax : 0;
	if (!answered && signal_goes_first(task, number, args)) {
		task->call.number = number;
		task->signal_first = true;
		task->signal_waits = false;
		return restart_syscall();
	}

	od_arrive(task);
	if (answered) {
		record_answered(task, number, args, regs->ax);
		result = regs->ax;
	} else if (row->family == OD_BATCH) {
		result = record_batch(task, number, args);
	} else {
		record_call(task, number, args);
		result = task->call.result;
	}
	task->resumable = -1;

	/* After rt_sigreturn the result is only a register, and orig_ax says so. */
	if (regs->orig_ax != -1 &&
	    (is_restart(result) || (result == -EINTR && fatal_signal_pending(current))))
		return result;
	if (task->unlogged)
		od_finish_call(task);
	return result;
}

int overdub_syscall(struct pt_regs *regs, int nr)
{
	const u64 args[] = { regs->di, regs->si, regs->dx, regs->r10, regs->r8, regs->r9 };
	struct od_task *task = current->overdub;

	if (in_ia32_syscall()) {
		overdub_foreign_call();
		return nr;
	}
	if (!od_logging(task)) {
		od_task_leave(task);
		return nr;
	}
	if (!task->started && od_row_of(nr, args)->family != OD_EXEC)
		return nr;

	/* The kernel ignores the upper half, and so must the table. */
	if (nr != -1)
		regs->orig_ax = nr;
	regs->ax = record(task, regs, nr == -1, args);
	set_thread_flag(TIF_NOTIFY_RESUME);
	return -1;
}
