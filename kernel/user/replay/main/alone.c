// SPDX-License-Identifier: MIT
/* How the program enters and leaves the replayer when there is no debugger. See base/hooks.h. */
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/checkpoint/checkpoint.h"
#include "kernel/user/replay/main/counter.h"
#include "kernel/user/replay/main/dispatch.h"
#include "kernel/user/replay/main/faults.h"
#include "kernel/user/replay/modes/exact/survey.h"
#include "kernel/user/replay/modes/mutated/seek.h"
#include "kernel/user/replay/sched/counting.h"
#include "kernel/user/translate/cache.h"

/* Waits to be killed or halted. */
static void linger(void)
{
	while (od_control && od_takes_directives())
		od_obey(od_receive_reply(NULL).value);
	for (;;)
		od_sys(pause);
}

/* Returns when the running task's code is to run as it is. */
static void seek_stops(void)
{
	while (od_mutated() && od_control->place_count) {
		enum od_seek outcome = od_seek(od_world->running);

		if (outcome == OD_SEEK_NONE)
			return;
		(outcome == OD_SEEK_CALL ? od_enter_call : od_on_stop)(od_cpu());
	}
}

static void resume(void)
{
	od_start_afresh(seek_stops);
}

static bool runs_to_stop(struct od_task *task)
{
	if (od_control->flags & OD_REPLAY_SURVEY)
		od_survey(task);
	return false;
}

static void forget_code(__u64 start, __u64 end)
{
	(void)start, (void)end;
	od_forget_translations();
}

const struct od_hooks od_hooks = {
	.resume = resume,
	.linger = linger,
	.runs_to_stop = runs_to_stop,
	.unmapped_program = od_forget_translations,
	.changes_mappings = forget_code,
};

void od_on_call(struct od_cpu *cpu)
{
	od_enter_call(cpu);
	seek_stops();
}

void od_on_diverted(struct od_cpu *cpu)
{
	od_end_if_surveying();
	od_interrupt_counting(&cpu->regs);
	od_sort_trap(cpu);
	seek_stops();
}

void od_on_fault(struct od_cpu *cpu)
{
	od_enter_fault(cpu);
}

void od_on_counter(struct od_cpu *cpu, enum od_insn insn)
{
	od_enter_counter(cpu, insn);
}
