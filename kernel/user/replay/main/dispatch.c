// SPDX-License-Identifier: MIT
#include "kernel/user/replay/main/dispatch.h"
#include "kernel/core/hash.h"
#include "kernel/user/bpf.h"
#include "kernel/user/futex_pi.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/modes/exact/overlap.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/syscalls/accept.h"
#include "kernel/user/replay/syscalls/clock.h"
#include "kernel/user/replay/syscalls/clone.h"
#include "kernel/user/replay/syscalls/descriptors.h"
#include "kernel/user/replay/syscalls/exec.h"
#include "kernel/user/replay/syscalls/file_events.h"
#include "kernel/user/replay/syscalls/identity.h"
#include "kernel/user/replay/syscalls/io.h"
#include "kernel/user/replay/syscalls/listings.h"
#include "kernel/user/replay/syscalls/metadata.h"
#include "kernel/user/replay/syscalls/modify.h"
#include "kernel/user/replay/syscalls/observers.h"
#include "kernel/user/replay/syscalls/open.h"
#include "kernel/user/replay/syscalls/poll.h"
#include "kernel/user/replay/syscalls/queries.h"
#include "kernel/user/replay/syscalls/refusals.h"
#include "kernel/user/replay/syscalls/semaphores.h"
#include "kernel/user/replay/syscalls/settings.h"
#include "kernel/user/replay/syscalls/settle.h"
#include "kernel/user/replay/syscalls/signals.h"
#include "kernel/user/replay/syscalls/sockets.h"
#include "kernel/user/replay/syscalls/thread.h"
#include "kernel/user/replay/syscalls/timers.h"
#include "kernel/user/replay/syscalls/tracing.h"
#include "kernel/user/replay/syscalls/wait.h"
#include "kernel/user/replay/world/fs/files.h"
#include "kernel/user/replay/world/fs/saved_paths.h"
#include "kernel/user/replay/world/fs/swaps.h"
#include "kernel/user/replay/world/io/departures.h"
#include "kernel/user/replay/world/io/epoll.h"
#include "kernel/user/replay/world/io/inotify.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/memory/space.h"
#include "kernel/user/replay/world/objects/arguments.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/effects.h"
#include "kernel/user/replay/world/process/futex.h"
#include "kernel/user/replay/world/process/handovers.h"
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/user/replay/world/rights/confinement.h"
#include "kernel/user/replay/world/rights/filters.h"
#include "kernel/user/replay/world/rights/rights.h"

/* An older table may have allowed the call. */
static void replay_refused(struct od_task *task)
{
	task->call.result = -ENOSYS;
	if (task->step)
		od_answer_from(task, task->step);
	else if (!od_like_step(task))
		od_assume("%s failed with ENOSYS, as it does while recorded",
			  od_name_of(&task->call));
}

static void replay_unknown(struct od_task *task)
{
	if (task->step)
		return od_answer_from(task, task->step);
	od_guess("%s, which overdub cannot replay, failed with ENOSYS", od_name_of(&task->call));
	task->call.result = -ENOSYS;
}

static od_handler *const handlers[OD_FAMILY_COUNT] = {
	[OD_UNKNOWN] = replay_unknown,	      [OD_REFUSED] = replay_refused,
	[OD_QUERY] = od_replay_query,	      [OD_SETTING] = od_replay_setting,
	[OD_IDENTITY] = od_replay_identity,   [OD_THREAD] = od_replay_thread,
	[OD_CLOCK] = od_replay_clock,	      [OD_RANDOM] = od_replay_random,
	[OD_MEMORY] = od_replay_memory,	      [OD_OPEN] = od_replay_open,
	[OD_CREATE] = od_replay_observer,     [OD_PAIR] = od_replay_pair,
	[OD_DUPLICATE] = od_replay_duplicate, [OD_CLOSE] = od_replay_close,
	[OD_FLAGS] = od_replay_flags,	      [OD_READ] = od_replay_read,
	[OD_WRITE] = od_replay_write,	      [OD_TRANSFER] = od_replay_transfer,
	[OD_SEEK] = od_replay_seek,	      [OD_LIST] = od_replay_list,
	[OD_INSPECT] = od_replay_inspect,     [OD_MODIFY] = od_replay_modify,
	[OD_DIRECTORY] = od_replay_directory, [OD_BIND] = od_replay_address,
	[OD_CONNECT] = od_replay_address,     [OD_ACCEPT] = od_replay_accept,
	[OD_SHUTDOWN] = od_replay_shutdown,   [OD_WATCH] = od_replay_watch,
	[OD_POLL] = od_replay_poll,	      [OD_CLONE] = od_replay_clone,
	[OD_EXEC] = od_replay_exec,	      [OD_EXIT] = od_replay_exit,
	[OD_WAIT] = od_replay_wait,	      [OD_FUTEX] = od_replay_futex,
	[OD_SLEEP] = od_replay_sleep,	      [OD_KILL] = od_replay_kill,
	[OD_HANDLING] = od_replay_handling,   [OD_SIGWAIT] = od_replay_sigwait,
	[OD_TIMER] = od_replay_timer,	      [OD_SYSV] = od_replay_sysv,
};

/* Others may run before the call's turn comes, so what it sends is copied now. */
static void begin_call(struct od_task *task, __u64 number, const __u64 *args)
{
	struct od_call *call = &task->call;
	const __u64 *mask;

	od_reset_scratch();
	od_gather(call, number, args);
	task->entered = od_world->now;
	task->staged = 0;
	if (call->flow == OD_SENDS &&
	    !od_stage_sent(task, od_min(call->data.size, OD_MAX_STAGED_SEND)))
		call->unreadable = true;
	mask = call->row->family == OD_POLL || call->row->family == OD_SIGWAIT ? od_wait_mask(call)
									       : NULL;
	task->wait_mask = mask ? *mask & ~OD_UNBLOCKABLE : task->handling.mask;
	task->has_wait_mask = mask;
	task->wake = OD_WAKE_READY;
	od_identify_call(task);
}

/* Calls whose result is the program's own doing may differ freely. */
static bool result_is_input(const struct od_call *call)
{
	int family = call->row->family;

	return family != OD_MEMORY && family != OD_HANDLING && family != OD_FUTEX &&
	       family != OD_OPEN && family != OD_CREATE && family != OD_ACCEPT &&
	       family != OD_DUPLICATE;
}

static void check_result(struct od_task *task)
{
	const struct od_call *call = &task->call;
	__s64 recorded = od_result_of(task->step);

	if (call->result == recorded)
		return;
	if (!od_mutated())
		od_end(OD_END_DIVERGED,
		       "%s gave task %u the result %ld, where the recording has %ld",
		       call->row->name, task->number, (long)call->result, (long)recorded);
	task->replaced |= result_is_input(call) || od_failed(call->result) != od_failed(recorded);
}

static bool makes_progress(const struct od_call *call)
{
	int family = call->row->family;

	if (family == OD_READ || family == OD_POLL || family == OD_ACCEPT || family == OD_WAIT)
		return call->result > 0;
	return family == OD_WRITE || family == OD_OPEN || family == OD_CLONE;
}

/* Whether a receive with MSG_TRUNC leaves its buffer alone, as on TCP. */
static bool discards(const struct od_task *task)
{
	const struct od_socket *socket = task->objects[0] ? task->objects[0]->socket : NULL;

	return od_item_of(task->step, OD_ITEM_DISCARDED, 0) ||
	       (socket && socket->modelled &&
		od_trunc_discards(socket->domain, socket->type, 0, od_io_flags(&task->call)));
}

static void dispatch(struct od_task *task)
{
	int family = task->call.row->family;

	if (od_world->mode.intercept && od_world->mode.intercept(task))
		return;
	if ((family == OD_WAIT || task->call.number == __NR_ptrace) && od_replay_tracing(task))
		return;
	if ((family == OD_QUERY || family == OD_SETTING) && od_control_object(task))
		return;
	if (od_has_inotify_watches())
		od_replay_watched(task, handlers[family]);
	else
		(od_hooks.handlers[family] ?: handlers[family])(task);
	od_swap_note_call(task);
}

/* Returns false if Linux would carry the call out. */
static bool refuse(struct od_task *task)
{
	long error = od_refusal(task);

	if (!error)
		return false;
	task->call.result = error;
	if (task->step && od_result_of(task->step) != error)
		od_unmatch(task);
	if (error == -EPIPE)
		od_send_sigpipe(task);
	od_idle(task);
	return true;
}

static void carry_out(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (!task->step && task->has_wait_mask)
		od_redeem_signals(task, ~task->wait_mask);
	od_note_use(task);
	if (!task->step && call->unreadable)
		call->result = -EFAULT;
	else if (od_mutated() && task->step && od_is_interrupted(od_result_of(task->step)) &&
		 !od_expects_signal(task) && call->row->family != OD_HANDLING)
		call->result = OD_RESTART; /* the signal that cut it short does not come */
	else if (!refuse(task))
		dispatch(task);
	od_count_call(task);
	od_note_confinement(task);
	if (od_world->mode.note)
		od_world->mode.note(task);
}

static long perform(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (od_mutated() && call->row->family == OD_EXEC)
		od_prepare_exec(task);
	od_hold_objects(task);
	od_world->mode.match(task);
	if (call->flow == OD_RECEIVES && od_io_flags(call) & OD_MSG_TRUNC)
		call->data.discards = discards(task);
	od_draft_call(&task->draft, call);
	if (od_saving())
		od_save_paths(task);
	if (!od_confine_call(task))
		carry_out(task);
	if (task->step)
		check_result(task);
	else if (makes_progress(call))
		task->idle_calls = 0;
	od_drop_objects(task);
	od_complete(task);
	od_take_handovers(task);
	return od_scatter(call) ?: call->result;
}

static long perform_message(__u64 number, const __u64 *args)
{
	begin_call(od_world->running, number, args);
	return perform(od_world->running);
}

static bool signal_comes_first(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	return step && od_step_event(step)->kind == OD_EVENT_SIGNAL &&
	       od_arg_of(step, 0) == OD_SIGNAL_BEFORE && od_arg_of(step, 2) == task->call.number;
}

/* Where a filter killed the recorded thread alone, makes the call the exit that was logged. */
static void follow_killing(struct od_task *task, __u64 *number, __u64 *args)
{
	const struct od_step *step = od_mutated() ? NULL : od_next_step(task);
	__u32 status = od_is_event(step, OD_EVENT_SYSCALL, __NR_exit) ? od_arg_of(step, 0) : 0;

	if (status == od_kill_status(*number, SIGSYS) ||
	    status == od_kill_status(*number, SIGKILL)) {
		*number = __NR_exit;
		args[0] = status;
	}
}

void od_enter_call(struct od_cpu *cpu)
{
	struct od_task *task = od_come_back();
	__u64 number = cpu->regs.rax, args[6];
	enum od_futex_pi inherit;

	od_arrive(task);
	od_take_call_rights(task);
	od_call_args(&cpu->regs, args);
	/* The kernel host refuses such locks, as a kernel without them does. */
	inherit = od_facts->recorder == OD_RECORDER_KERNEL
			  ? OD_NOT_PI
			  : od_futex_pi_begin(&cpu->regs, args, task->own_tid);
	if (inherit == OD_PI_DONE)
		return;
	follow_killing(task, &number, args);
	if (task->confinement->filter)
		od_run_filters(task, &number, args);
	begin_call(task, number, args);
	if (signal_comes_first(task)) {
		od_restart_call(&cpu->regs, number);
		task->call.result = 0;
		od_take_signal(task);
	} else {
		long result = task->call.row->family == OD_BATCH
				      ? od_split_batch(&task->call, perform_message)
				      : perform(task);

		cpu->regs.rax = task->call.result = result;
		task->call.number = number;
		task->restarting = result == OD_RESTART && number != __NR_rt_sigreturn && !inherit;
		if (inherit)
			od_futex_pi_end(inherit, &cpu->regs);
	}
	od_settle(task);
}

bool od_on_unreachable(__u64 address)
{
	(void)address;
	return false;
}
