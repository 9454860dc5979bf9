// SPDX-License-Identifier: MIT
/* The path of every system call that the program makes. */
#include "kernel/core/interrupt.h"
#include "kernel/core/order.h"
#include "kernel/user/files.h"
#include "kernel/user/futex_pi.h"
#include "kernel/user/loans.h"
#include "kernel/user/maps.h"
#include "kernel/user/patch.h"
#include "kernel/user/record/generated.h"
#include "kernel/user/record/parallel.h"
#include "kernel/user/record/rest.h"
#include "kernel/user/resident.h"
#include "kernel/user/snapshot.h"

#define DYING_MILLISECONDS 500

struct od_lock *od_lock_of_fd(const struct od_fd *fd, __u64 *resource)
{
	__u32 locks = od_count(od_common()->files);

	od_check_viewers(fd);
	*resource = od_resource_of((struct od_target){ OD_TARGET_FD, 0 }, fd->identity, locks);
	return &od_common()->files[*resource % locks];
}

/* The lock that orders this call's change among other tasks', or NULL. */
static struct od_lock *order_lock(struct od_task *task, __u64 *resource)
{
	struct od_target target = od_target_of(&task->call);
	__u32 locks = od_count(od_common()->files);

	if (target.kind == OD_NO_TARGET)
		return NULL;
	if (target.kind == OD_TARGET_FD) {
		const struct od_fd *fd = od_fd(task, target.value);

		return fd->kind == OD_FD_FILE || fd->kind == OD_FD_OTHER
			       ? od_lock_of_fd(fd, resource)
			       : NULL;
	}
	*resource = od_resource_of(target, target.value, locks);
	return &od_common()->files[*resource % locks];
}

__u64 od_take_serial(struct od_task *task, struct od_lock *lock)
{
	while (!od_lock_try(lock, task->tid) && !od_lock_wait(lock, task->tid, OD_ORDER_PATIENCE) &&
	       !od_lock_steal(lock, od_lock_holder(lock), task->tid))
		;
	lock->processor = od_processor();
	return od_add(&lock->serial, 1);
}

/* Calls that touch only the kernel's state run in parallel with other tasks' code. */
static bool lets_others_run(struct od_task *task)
{
	const struct od_call *call = &task->call;

	switch (call->row->family) {
	case OD_READ:
	case OD_WRITE:
		return !od_is_mapped(od_fd(task, call->args[0]));

	case OD_KILL:
		/* A task that stops itself must not keep what others need. */
		return call->number != __NR_kill || (int)call->args[0] <= 0 ||
		       call->args[0] == task->process->pid;
	case OD_INSPECT:
	case OD_LIST:
	case OD_SHUTDOWN:
	case OD_WATCH:
		return true;
	case OD_MODIFY:
		return call->row->args[0].type != OD_ARG_FD && call->number != __NR_truncate;
	}
	return call->row->flags & OD_BLOCKS;
}

/* Shared memory may be closed at any time, and other threads may store to a buffer. */
static bool needs_staging(const struct od_call *call, bool leaves)
{
	const struct od_data *data = &call->data;

	if (!call->flow)
		return false;
	if (leaves && (call->flow == OD_RECEIVES || data->size <= OD_MAX_STAGED_SEND))
		return true;
	for (__u32 i = 0; od_space.group && !od_parallel() && i < data->count; i++)
		if (od_maps_shared((__u64)data->vectors[i].iov_base, data->vectors[i].iov_len))
			return true;
	return false;
}

bool od_is_brief(struct od_task *task)
{
	const struct od_call *call = &task->call;
	switch (call->row->family) {
	case OD_READ:
	case OD_WRITE:
	case OD_TRANSFER:
	case OD_ACCEPT:
		return od_io_flags(call) & OD_MSG_DONTWAIT ||
		       od_fd(task, call->args[0])->kind == OD_FD_FILE ||
		       od_sys(fcntl, call->args[0], F_GETFL) & O_NONBLOCK;
	case OD_OPEN:
	case OD_CLOSE:
		return true;
	case OD_KILL:
		return false;
	}
	return !(call->row->flags & OD_BLOCKS);
}

/* So does accept, but it blocks too often for the engine to wait for it. */
static bool gets_number(const struct od_row *row)
{
	return row->family == OD_OPEN || row->family == OD_CREATE || row->family == OD_PAIR ||
	       row->family == OD_DUPLICATE;
}

void od_perform(struct od_task *task)
{
	struct od_call *call = &task->call;
	bool leaves = od_has_company() && lets_others_run(task);
	bool releases = call->row->flags & OD_RELEASES;
	__u64 resource = 0;
	struct od_lock *order = order_lock(task, &resource);
	enum od_timing timing = od_timing_of(call, order);
	bool claims = od_space.threaded && gets_number(call->row);
	__u32 claim;

	if (needs_staging(call, leaves)) {
		call->result = od_stage(call);
		if (call->result)
			return;
	}
	claim = claims ? od_claim_begin() : 0;
	task->away_writing = leaves && releases;
	if (leaves)
		od_leave_for(task, od_is_brief);
	if (order)
		od_draft_order(&task->draft, resource, od_take_serial(task, order));
	if (timing == OD_TIMED_AT_START)
		task->time = od_now();
	if (leaves && call->number == __NR_close)
		od_forget_fd(task, call->args[0], task->time);
	call->result = od_call_kernel(task, call->number, call->passed);
	if (claims)
		od_claim_end(claim);
	if (order)
		od_unlock(order, task->tid);
	if (timing == OD_TIMED_AT_END)
		task->time = od_now();
	od_measure(call);
}

static void record_plain(struct od_task *task)
{
	od_perform(task);
	od_capture_data(&task->draft, &task->call);
}

static void record_unknown(struct od_task *task)
{
	const struct od_call *call = &task->call;

	if (call->number != __NR_ptrace || !od_record_tracing(task))
		record_plain(task);
	od_warn_unknown(call);
}

static void record_refused(struct od_task *task)
{
	if (!od_defers_rseq(task))
		od_refuse(&task->call);
}

static void record_change(struct od_task *task)
{
	record_plain(task);
	if (!task->call.result)
		od_follow_paths(task);
}

/* Does what mlockall does, where the engine's memory would not fit the limit. */
static long lock_program(int flags)
{
	__u64 size = 0;

	for_each_mapping(mapping)
		size += mapping->end - od_start_of(mapping);
	if (size > od_get_limit(RLIMIT_MEMLOCK).rlim_cur)
		return -ENOMEM;
	if (flags & MCL_FUTURE)
		od_sys(mlockall, flags & ~MCL_CURRENT);
	for_each_mapping(mapping)
		od_sys(mlock2, od_start_of(mapping), mapping->end - od_start_of(mapping),
		       flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
	return 0;
}

static void record_setting(struct od_task *task)
{
	const struct od_call *call = &task->call;

	if (od_record_confinement(task))
		return;
	record_change(task);
	if (!call->result && call->number == __NR_unshare)
		od_note_unsharing(task->process, call->args[0]);
	if (!call->result && ((call->number == __NR_unshare && call->args[0] & CLONE_NEWTIME) ||
			      (call->number == __NR_setns && call->args[1] & CLONE_NEWTIME)))
		od_warn("replay may not be exact: the program used a time namespace, and events "
			"are "
			"ordered by time");
	if (call->number == __NR_mlockall && call->result == -ENOMEM)
		task->call.result = lock_program(call->args[0]);
}

static void record_memory(struct od_task *task)
{
	od_record_memory(task);
	if (od_patch_missed)
		od_warn("replay may not be exact: the program's confinement keeps the recorder "
			"from "
			"rewriting its rdtsc and cpuid instructions");
	od_patch_missed = false;
}

static void record_clock(struct od_task *task)
{
	if (!od_clock_call(task))
		od_perform(task);
}

/* The structure may be longer than its request says, so the kernel gets the program's own. */
static void record_encoded_ioctl(struct od_task *task, struct od_buffer *buffer)
{
	od_open_shared(task, buffer->address, buffer->address + buffer->room);
	task->call.passed[2] = buffer->address;
	od_perform(task);
	od_peek(buffer->copy, buffer->address, buffer->room);
}

static void record_query(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (call->row->args[2].type == OD_ARG_IOCTL && od_output(call, OD_SLOT_OTHER))
		record_encoded_ioctl(task, od_output(call, OD_SLOT_OTHER));
	else if (!od_clock_call(task))
		record_plain(task);
}

static void record_directory(struct od_task *task)
{
	record_change(task);
	if (task->call.number != __NR_getcwd)
		task->process->root = task->process->cwd = 0;
}

static void record_wait(struct od_task *task)
{
	__u64 *mask = od_wait_mask(&task->call), *kept = od_scratch(sizeof(*kept));

	if (mask) {
		*kept = *mask & ~OD_UNBLOCKABLE;
		*mask &= ~OD_RESERVED_SIGNALS;
		task->wait_mask = kept;
	}
	/* The program must not take the engine's own signals. */
	if (task->call.number == __NR_rt_sigtimedwait && od_input(&task->call, 0))
		*(__u64 *)od_input(&task->call, 0) &= ~OD_RESERVED_SIGNALS;
	record_plain(task);
}

static void record_futex(struct od_task *task)
{
	struct od_call *call = &task->call;
	int operation = call->args[1] & FUTEX_CMD_MASK;

	/* Of the calls on locks that inherit priority, only those that move waiters get here. */
	if (od_is_withheld(call))
		return record_refused(task);
	od_open_shared(task, call->args[0], call->args[0] + 1);
	od_open_shared(task, call->args[4], call->args[4] + 1);
	/*
	 * A wake keeps the turn. Its caller is often inside a lock's own code, and who wins that
	 * lock would then hang on details that an added print changes.
	 */
	if (operation == FUTEX_WAKE && call->args[1] & FUTEX_PRIVATE_FLAG)
		od_leave_group(task);
	od_perform(task);
	/* Another thread has closed the mapping in between. */
	if (call->result == -EFAULT && od_space.closed_at && od_space.threaded &&
	    !od_sys(msync, od_page_down(call->args[0]), 1, MS_ASYNC))
		call->result = -EINTR;
	od_measure_futex(call);
}

/* The kernel releases a victim's robust locks as it dies, which must be at this sync point. */
static void record_kill(struct od_task *task)
{
	const struct od_call *call = &task->call;

	od_meet_tracer(task->process);
	od_perform(task);
	if (call->number != __NR_kill || call->args[1] != SIGKILL || call->result ||
	    !od_space.group)
		return;
	od_await_end(call->args[0], DYING_MILLISECONDS);
	task->time = od_now();
}

static void (*const handlers[OD_FAMILY_COUNT])(struct od_task *task) = {
	[OD_UNKNOWN] = record_unknown,
	[OD_REFUSED] = record_refused,
	[OD_QUERY] = record_query,
	[OD_SETTING] = record_setting,
	[OD_THREAD] = od_record_thread,
	[OD_CLOCK] = record_clock,
	[OD_MEMORY] = record_memory,
	[OD_OPEN] = od_record_open,
	[OD_CREATE] = od_record_create,
	[OD_PAIR] = od_record_pair,
	[OD_DUPLICATE] = od_record_duplicate,
	[OD_CLOSE] = od_record_close,
	[OD_READ] = od_record_read,
	[OD_TRANSFER] = od_record_transfer,
	[OD_MODIFY] = record_change,
	[OD_LIST] = od_record_list,
	[OD_DIRECTORY] = record_directory,
	[OD_BIND] = od_record_connection,
	[OD_CONNECT] = od_record_connection,
	[OD_ACCEPT] = od_record_connection,
	[OD_POLL] = record_wait,
	[OD_CLONE] = od_record_clone,
	[OD_EXEC] = od_record_exec,
	[OD_EXIT] = od_record_exit,
	[OD_FUTEX] = record_futex,
	[OD_KILL] = record_kill,
	[OD_HANDLING] = od_record_handling,
	[OD_SIGWAIT] = record_wait,
};

void od_check_memory(struct od_task *task)
{
	if (od_facts->flags & OD_FACTS_CHECKED && od_logging(task))
		od_draft_value(&task->draft, OD_ITEM_MEMORY, 0, od_sum_memory());
}

void od_begin_call(struct od_task *task, __u64 number, const __u64 *args)
{
	struct od_call *call = &task->call;

	task->time = 0;
	task->wait_mask = NULL;
	od_gather(call, number, args);
	od_draft_call(&task->draft, call);
	od_check_memory(task);
	for (int i = 0; i < call->row->arg_count; i++) {
		int type = call->row->args[i].type;

		if ((type == OD_ARG_FD || type == OD_ARG_DIRFD) &&
		    od_is_hidden(task->process, call->args[i]))
			call->passed[i] = -1;
	}
}

void od_finish_call(struct od_task *task)
{
	struct od_call *call = &task->call;

	od_capture(&task->draft, call);
	if (od_parallel())
		od_capture_written(task);
	od_commit(task);
	task->cpu.regs.rax = od_scatter(call) ?: call->result;
}

void od_finish_filtered(struct od_task *task)
{
	od_draft_item(&task->draft, OD_ITEM_FILTERED, 0, "", 0);
	od_finish_call(task);
}

static bool signal_goes_first(struct od_task *task)
{
	return od_signal_goes_first(task->call.number, task->call.args, od_is_overdue(task),
				    od_peek) ||
	       od_signal_effect(task->handling.actions, task->inbox.signal.si_signo) == OD_KILLS;
}

/* Returns false if the task's seccomp filters allow the call. */
static __attribute__((noinline)) bool record_forbidden(struct od_task *task)
{
	siginfo_t trap;

	if (!od_is_forbidden(task, &trap))
		return false;
	if (task->call.row->family == OD_BATCH)
		od_record_batch(task, true);
	else
		od_finish_filtered(task);
	if (trap.si_signo)
		od_trap_call(task, &trap);
	return true;
}

/* By a filter that the recording began under, or that another thread has just installed. */
static __attribute__((noinline)) void finish_trapped(struct od_task *task)
{
	siginfo_t trap = task->cpu.trap;

	task->cpu.trap.si_signo = 0;
	od_check_trap(task, &trap);
	od_finish_call(task);
	od_trap_call(task, &trap);
}

void od_record_call(struct od_task *task)
{
	struct od_cpu *cpu = &task->cpu;
	struct od_call *call = &task->call;
	enum od_futex_pi inherit;
	__u64 args[6];

	od_scratch_reset(&task->scratch);
	od_call_args(&cpu->regs, args);
	inherit = od_futex_pi_begin(&cpu->regs, args, task->tid);
	if (inherit == OD_PI_DONE)
		return;
	od_begin_call(task, cpu->regs.rax, args);
	task->unrestartable = inherit;
	if (od_parallel())
		od_guard_call(task);
	if (task->inbox.full && !inherit && signal_goes_first(task)) {
		od_restart_call(&cpu->regs, call->number);
		return od_deliver(task, OD_SIGNAL_BEFORE, false);
	}
	if (task->filter && record_forbidden(task)) {
		call->result = 0;
	} else if (call->row->family == OD_BATCH) {
		od_record_batch(task, false);
	} else {
		if (call->has_input && call->row->family != OD_EXEC)
			od_note_paths(task);
		if (handlers[call->row->family])
			handlers[call->row->family](task);
		else
			record_plain(task);
		if (call->result == -ENOSYS && od_is_seccomp_trap(&cpu->trap))
			finish_trapped(task);
		else
			od_finish_call(task);
	}
	task->unrestartable = false;
	if (inherit) {
		od_futex_pi_end(inherit, &cpu->regs);
		call->result = 0;
	}
	if (od_maps.generates_code)
		od_meet_code(task);
	if (task->inbox.full || call->result == OD_RESTART)
		od_deliver(task, OD_SIGNAL_AFTER,
			   call->result == OD_RESTART && call->row->family != OD_HANDLING);
}

bool od_on_unreachable(__u64 address)
{
	return od_task()->has_turn && od_open_shared(od_task(), address, address + 1);
}
