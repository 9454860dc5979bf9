// SPDX-License-Identifier: MIT
/*
 * The cheapest calls, which programs make most often: some servers read the clock a dozen times
 * for each request. Their events have a fixed form, the one that od_capture would give them, so
 * they go straight into the ring.
 */
#include "kernel/user/record/turns.h"

struct reading {
	struct od_event event;
	__u64 args[2];
	struct od_item item;
	__u64 value[2];
};

/* clock_gettime, or gettimeofday with no time zone. */
static bool read_clock(struct od_task *task, struct od_registers *regs)
{
	bool by_id = regs->rax == __NR_clock_gettime;
	__u64 address = by_id ? regs->rsi : regs->rdi, value[2];
	struct reading *reading;

	if ((!by_id && regs->rsi) || !address || task->traps ||
	    !od_vdso_time(regs->rax, regs->rdi, value) || od_poke(address, value, sizeof(value)))
		return false;
	reading = od_ring_reserve(&task->ring, sizeof(*reading));
	if (!reading)
		return false;
	*reading = (struct reading){
		{ sizeof(*reading), OD_EVENT_SYSCALL, od_count(reading->args), regs->rax, 0, 0 },
		{ by_id ? (__u64)(int)regs->rdi : regs->rdi, regs->rsi },
		{ OD_ITEM_OUTPUT, OD_SLOT_OTHER, sizeof(value) },
		{ value[0], value[1] },
	};
	od_ring_publish(&task->ring);
	regs->rax = 0;
	return true;
}

static bool read_id(struct od_task *task, struct od_registers *regs)
{
	struct od_event *event = od_ring_reserve(&task->ring, sizeof(*event));
	__u16 number = regs->rax;

	if (!event)
		return false;
	regs->rax = od_syscall6(number, 0, 0, 0, 0, 0, 0);
	*event = (struct od_event){ sizeof(*event), OD_EVENT_SYSCALL, 0, number, regs->rax, 0 };
	od_ring_publish(&task->ring);
	return true;
}

static bool take_shortcut(struct od_task *task, struct od_registers *regs)
{
	if (od_is_awaited(task) || task->filter ||
	    od_facts->flags & (OD_FACTS_CHAOS | OD_FACTS_CHECKED) || !od_logging(task))
		return false;
	switch (regs->rax) {
	case __NR_clock_gettime:
	case __NR_gettimeofday:
		return read_clock(task, regs);
	case __NR_getpid:
	case __NR_getppid:
	case __NR_gettid:
	case __NR_getuid:
	case __NR_geteuid:
	case __NR_getgid:
	case __NR_getegid:
		return read_id(task, regs);
	}
	return false;
}

void od_on_call(struct od_cpu *cpu)
{
	struct od_task *task = (struct od_task *)cpu;

	task->syncs++;
	if (!take_shortcut(task, &cpu->regs))
		od_record_call(task);
}

void od_on_diverted(struct od_cpu *cpu)
{
	od_sort_trap(cpu);
}
