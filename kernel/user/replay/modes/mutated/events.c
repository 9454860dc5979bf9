// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/mutated/events.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/processor.h"
#include "kernel/user/replay/modes/mutated/stops.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/syscalls/exec.h"
#include "kernel/user/replay/syscalls/handlers.h"
#include "kernel/user/replay/syscalls/io.h"
#include "kernel/user/replay/syscalls/refusals.h"
#include "kernel/user/replay/world/fs/ledger.h"
#include "kernel/user/replay/world/io/departures.h"
#include "kernel/user/replay/world/process/effects.h"
#include "kernel/user/replay/world/process/signals.h"

static void prepare(struct od_task *task)
{
	if (od_is_call(task, OD_EXEC))
		od_prepare_exec(task);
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
	else if (task->step && od_is_interrupted(od_result_of(task->step)) &&
		 !od_expects_signal(task) && call->row->family != OD_HANDLING)
		call->result = OD_RESTART; /* the signal that cut it short does not come */
	else if (!refuse(task))
		od_dispatch(task);
	od_count_call(task);
	od_enter_in_ledger(task);
}

/* Calls whose result is the program's own doing may differ freely. */
static bool result_is_input(const struct od_call *call)
{
	int family = call->row->family;

	return family != OD_MEMORY && family != OD_HANDLING && family != OD_FUTEX &&
	       family != OD_OPEN && family != OD_CREATE && family != OD_ACCEPT &&
	       family != OD_DUPLICATE;
}

static void differs(struct od_task *task)
{
	task->replaced |= result_is_input(&task->call) ||
			  od_failed(task->call.result) != od_failed(od_result_of(task->step));
}

static const struct od_step *fault(struct od_task *task, siginfo_t *info)
{
	const struct od_step *step = od_next_step(task);

	while (step && step->family == OD_MEMORY)
		step = od_step_at(step->next);
	if (!od_is_fault(step, info->si_signo)) {
		od_control->counts.added++;
		task->faulted = true;
		if (od_may_lack_instruction(info))
			od_guess("this processor refused an instruction that the recorded one may "
				 "have");
		return NULL;
	}
	while (od_next_step(task) != step)
		od_delete_step(task->number);
	return od_take_step(task);
}

const struct od_events od_changed_events = {
	.prepare = prepare,
	.carry_out = carry_out,
	.differs = differs,
	.fault = fault,
	.patience = od_stop_patience,
	.stop = od_stop_anew,
};
