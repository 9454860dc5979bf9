// SPDX-License-Identifier: MIT
/* Records rdtsc and rdtscp. */
#include "kernel/user/patch.h"
#include "kernel/user/record/turns.h"
#include "kernel/user/record/rest.h"

/* Rewriting a site costs more than a trap, and most programs read the counter only as they start.
 */
#define TRAPS_BEFORE_PATCHING 16

void od_record_counter(struct od_cpu *cpu, enum od_insn insn)
{
	struct od_task *task = (struct od_task *)cpu;
	__u64 processor = 0, counter;
	__u32 aux;

	task->syncs++;
	if (task->traps)
		od_trap_counter(false);
	counter = insn == OD_INSN_RDTSC ? __builtin_ia32_rdtsc() : __builtin_ia32_rdtscp(&aux);
	if (task->traps)
		od_trap_counter(true);
	if (insn == OD_INSN_RDTSCP)
		cpu->regs.rcx = processor = aux;
	cpu->regs.rax = (__u32)counter;
	cpu->regs.rdx = counter >> 32;
	od_draft_counter(&task->draft, insn, counter, processor);
	od_check_memory(task);
	task->time = 0;
	task->wait_mask = NULL;
	od_commit(task);
	od_deliver(task, OD_SIGNAL_AFTER, false);
	if (od_is_summoned())
		od_rest(task, OD_IN_CODE);
}

void od_on_counter(struct od_cpu *cpu, enum od_insn insn)
{
	static __u64 traps;

	if (insn == OD_INSN_RDTSC && ++traps > TRAPS_BEFORE_PATCHING)
		od_patch_counter(cpu->regs.rip);
	od_record_counter(cpu, insn);
}
