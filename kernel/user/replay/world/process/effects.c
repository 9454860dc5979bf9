// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/process/effects.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/io/messages.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/hints.h"

static void count(struct od_surplus effect)
{
	struct od_surplus *free = NULL;

	for (int i = OD_SURPLUSES - 1; i >= 0; i--) {
		struct od_surplus *entry = &od_control->surpluses[i];

		if (!entry->count) {
			free = entry;
		} else if (entry->kind == effect.kind && entry->what == effect.what &&
			   entry->whom == effect.whom) {
			entry->count += effect.count;
			return;
		}
	}
	if (free)
		*free = effect;
	else
		od_doubt("the program has too many other effects to compare");
}

static bool is_crash(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
	       signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS || signal == SIGXCPU ||
	       signal == SIGXFSZ;
}

static bool is_inside(__u32 id)
{
	if (od_find_process(id) || (id > od_plan->last_pid && id <= od_world->last_pid))
		return true;
	for (__u32 number = 1; number < od_plan->tasks.count; number++)
		if (od_recorded_task(number)->tid == id)
			return true;
	return false;
}

int od_outside_target(const struct od_call *call, const struct od_process *sender,
		      const struct od_object *pidfd)
{
	int target = call->number != __NR_pidfd_send_signal ? (int)call->args[0]
		     : pidfd				    ? (int)pidfd->pid
							    : -1;

	if (call->number == __NR_kill && !target)
		target = -(sender ? sender->pgid : od_facts->pgid);
	return target != -1 && is_inside(target < 0 ? -target : target) ? 0 : target;
}

/* Leaves out descriptors and addresses, which differ between runs that do the same. */
static __u32 sum_up(const struct od_call *call)
{
	__u32 sum = 0;

	for (int i = 0; i < call->row->arg_count; i++) {
		int type = call->row->args[i].type;

		if (type <= OD_ARG_SIGNAL)
			sum = od_key_mix(sum, call->args[i]);
		else if (od_input(call, i) && type != OD_ARG_IN_OUT && type != OD_ARG_IOCTL)
			sum = od_crc(sum, call->inputs[i].bytes, call->inputs[i].size);
	}
	return sum;
}

static void count_call(const struct od_call *call, const struct od_process *sender,
		       const struct od_object *object, int change)
{
	int family = call->row->family, signal, target;

	if (family == OD_KILL) {
		signal = call->args[od_find_arg(call->row, OD_ARG_SIGNAL, 0)];
		target = signal ? od_outside_target(call, sender, object) : 0;
		if (target)
			count((struct od_surplus){ OD_SURPLUS_SIGNAL, signal, target, change });
	} else if ((family == OD_UNKNOWN || od_is_unmodelled(call)) && !od_only_looks(call)) {
		count((struct od_surplus){ OD_SURPLUS_CALL, call->number, sum_up(call), change });
	}
}

/* Urgent data and descriptors reach a peer beside the bytes. */
static void count_extras(const struct od_object *object, int flags, __u32 descriptors, int change)
{
	if (object && !od_is_inside(object) && (flags & OD_MSG_OOB || descriptors))
		count((struct od_surplus){ OD_SURPLUS_CALL, __NR_sendmsg,
					   2 * descriptors + (flags & OD_MSG_OOB), change });
}

static bool may_count(int family)
{
	return family == OD_KILL || family == OD_SETTING || family == OD_UNKNOWN;
}

void od_count_step(const struct od_step *step)
{
	const struct od_event *event = od_step_event(step);
	__u32 pid = od_recorded_task(step->task)->pid;
	const struct od_item *passed;
	struct od_call call;

	if (event->kind == OD_EVENT_SIGNAL && od_arg_of(step, 1) && is_crash(event->number) &&
	    pid != od_facts->pid)
		count((struct od_surplus){ OD_SURPLUS_CRASH, event->number, 0, -1 });
	if (event->kind != OD_EVENT_SYSCALL || event->result < 0 ||
	    !(may_count(step->family) || event->number == __NR_sendto ||
	      event->number == __NR_sendmsg))
		return;
	od_call_of(step, &call);
	passed = od_item_of(step, OD_ITEM_PASSED, 0);
	if (step->family == OD_WRITE)
		count_extras(od_live_object(step->object), od_io_flags(&call),
			     passed ? passed->size / sizeof(int) : 0, -1);
	else
		count_call(&call, od_find_process(pid), od_live_object(step->object), -1);
}

void od_count_call(struct od_task *task)
{
	const struct od_call *call = &task->call;

	if (od_world->live || call->result < 0)
		return;
	if (call->row->family == OD_WRITE)
		count_extras(task->objects[0], od_io_flags(call), od_hold_passed(task, NULL), 1);
	else if (may_count(call->row->family))
		count_call(call, task->process, task->objects[0], 1);
}

/* As the control block has it: negative for a signal. OD_NO_STATUS if the recording shows no end.
 */
static int recorded_status(const struct od_process *process)
{
	int status = OD_NO_STATUS;

	for (__u32 number = process->recorded; number < od_plan->tasks.count; number++) {
		const struct od_plan_task *task = od_recorded_task(number);
		const struct od_step *last = od_step_at(task->last);

		if (task->pid != process->pid || !task->ends)
			continue;
		if (od_step_event(last)->kind == OD_EVENT_SIGNAL)
			return -od_step_event(last)->number;
		status = od_arg_of(last, 0) & 0xff;
		if (od_step_event(last)->number == __NR_exit_group)
			return status;
	}
	return od_recorded_task(process->recorded)->killed || od_plan->truncated ? OD_NO_STATUS
										 : status;
}

static bool is_daemon(const struct od_process *process)
{
	return process != od_world->first_process && process->recorded && !process->parent;
}

/* Nobody in the replay waits for a daemon, so how it ends is for the outside to see. */
static void count_daemon(const struct od_process *process, int status)
{
	int recorded = recorded_status(process);

	if (status == recorded || (recorded < 0 && is_crash(-recorded)))
		return;
	count((struct od_surplus){ OD_SURPLUS_DAEMON, status, 0, 1 });
	count((struct od_surplus){ OD_SURPLUS_DAEMON, recorded, 0, -1 });
}

static bool has_work_left(const struct od_process *process)
{
	for_each_task(task)
		for (const struct od_step *step = task->process == process ? od_next_step(task)
									   : NULL;
		     step; step = od_step_at(step->next))
			if (!od_is_weightless(step))
				return true;
	return false;
}

void od_count_ending(const struct od_process *process, int status, bool as_recorded)
{
	int signal = status & 0x7f;
	bool first = process == od_world->first_process, past_cut;

	if (!od_mutated() || od_world->live || process->vanished)
		return;
	past_cut = od_plan->truncated && !as_recorded && process->recorded &&
		   !has_work_left(process) &&
		   (first ? od_plan->status : recorded_status(process)) == OD_NO_STATUS;
	if (past_cut && status && (first || is_daemon(process) || is_crash(signal)))
		od_doubt("process %u ends with %s %d just where the recording is cut short",
			 process->pid, signal ? "signal" : "status", signal ?: status >> 8);
	if (first)
		od_control->ended_early = !past_cut;
	else if (!past_cut && is_crash(signal))
		count((struct od_surplus){ OD_SURPLUS_CRASH, signal, 0, 1 });
	else if (!past_cut && !as_recorded && is_daemon(process))
		count_daemon(process, signal ? -signal : status >> 8);
}

void od_count_remains(void)
{
	static const __u64 no_args[6];

	for_each_process(process)
		if (!process->ended && is_daemon(process))
			count_daemon(process, OD_NO_STATUS);
	for (int i = 0; i < OD_SURPLUSES; i++) {
		struct od_surplus *entry = &od_control->surpluses[i];

		if (entry->kind != OD_SURPLUS_CALL || !entry->count)
			continue;
		od_doubt("the program calls %s otherwise than recorded, and a replay cannot tell "
			 "what comes of that",
			 od_row_of(entry->what, no_args)->name);
		entry->count = 0;
	}
}
