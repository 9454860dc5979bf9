// SPDX-License-Identifier: GPL-2.0
/* rdtsc and rdtscp, which are logged, and cpuid, which is answered from the recording's table. */
#include <linux/overdub.h>
#include <linux/prctl.h>
#include <linux/uaccess.h>

#include <asm/msr.h>
#include <asm/prctl.h>
#include <asm/proto.h>

#include "recording.h"

/* A processor that cannot trap cpuid answers it itself, and the drain's table says the same. */
void od_trap_instructions(bool trap)
{
	set_tsc_mode(trap ? PR_TSC_SIGSEGV : PR_TSC_ENABLE);
	do_arch_prctl_common(ARCH_SET_CPUID, !trap);
}

static void answer_cpuid(struct od_task *task, struct pt_regs *regs)
{
	struct od_cpuid answer =
		od_cpuid_answer(&task->recording->shared->facts, regs->ax, regs->cx);

	regs->ax = answer.eax;
	regs->bx = answer.ebx;
	regs->cx = answer.ecx;
	regs->dx = answer.edx;
}

static void read_counter(struct od_task *task, struct pt_regs *regs, enum od_insn insn)
{
	u64 processor = 0;

	od_arrive(task);
	if (insn == OD_INSN_RDTSCP) {
		asm volatile("rdtscp" : "=a"(regs->ax), "=d"(regs->dx), "=c"(regs->cx));
		processor = regs->cx;
	} else {
		asm volatile("rdtsc" : "=a"(regs->ax), "=d"(regs->dx));
	}
	od_draft_counter(&task->draft, insn, regs->dx << 32 | regs->ax, processor);
	task->time = 0;
	od_commit(task);
}

/* Moves past the instruction, if it is the next one. */
static bool skip(struct pt_regs *regs, const char *instruction)
{
	size_t size = strlen(instruction);
	char code[3];

	if (od_peek(code, regs->ip, size) || memcmp(code, instruction, size))
		return false;
	regs->ip += size;
	regs->flags &= ~X86_EFLAGS_RF;
	return true;
}

bool overdub_emulate(struct pt_regs *regs)
{
	struct od_task *task = current->overdub;

	if (!task->started)
		return false;
	/* The instruction runs again, with no trap of ours. */
	if (!od_logging(task))
		od_task_leave(task);
	else if (skip(regs, "\x0f\x31"))
		read_counter(task, regs, OD_INSN_RDTSC);
	else if (boot_cpu_has(X86_FEATURE_RDTSCP) && skip(regs, "\x0f\x01\xf9"))
		read_counter(task, regs, OD_INSN_RDTSCP);
	else if (skip(regs, "\x0f\xa2"))
		answer_cpuid(task, regs);
	else
		return false;
	return true;
}
