// SPDX-License-Identifier: MIT
/* How the program enters and leaves the replayer when there is no debugger. See base/hooks.h. */
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/checkpoint/checkpoint.h"
#include "kernel/user/replay/main/counter.h"
#include "kernel/user/replay/main/dispatch.h"
#include "kernel/user/replay/main/faults.h"

/* Waits to be killed or halted. */
static void linger(void)
{
	while (od_control && od_takes_directives())
		od_obey(od_receive_reply(NULL).value);
	for (;;)
		od_sys(pause);
}

const struct od_hooks od_hooks = { .resume = od_resume, .linger = linger };

void od_on_call(struct od_cpu *cpu)
{
	od_enter_call(cpu);
}

void od_on_diverted(struct od_cpu *cpu)
{
	od_sort_trap(cpu);
}

void od_on_fault(struct od_cpu *cpu)
{
	od_enter_fault(cpu);
}

void od_on_counter(struct od_cpu *cpu, enum od_insn insn)
{
	od_enter_counter(cpu, insn);
}
