// SPDX-License-Identifier: MIT
/*
 * The cheapest calls, which programs make most often: some servers read the clock a dozen times
 * for each request. Their events have a fixed form, the one that od_capture would give them, so
 * they go straight into the ring.
 */
#include "kernel/user/record/direct.h"
#include "kernel/user/record/generated.h"
#include "kernel/user/record/parallel.h"
#include "kernel/user/record/rest.h"

struct reading {
	struct od_event event;
	__u64 args[2];
	struct od_item item;
	__u64 value[2];
};

struct timing {
	struct od_item item;
	struct od_stretch stretch;
};

static __u64 timing_size(void)
{
	return od_parallel() && od_has_company() ? sizeof(struct timing) : 0;
}

/* The ring has room for timing_size() more bytes of @event. */
static void finish(struct od_task *task, struct od_event *event, __u64 timed)
{
	if (timed) {
		__u64 time = od_max(task->arrived, task->ring.time);

		*(struct timing *)((char *)event + event->size) =
			(struct timing){ { OD_ITEM_STRETCH, 0, sizeof(struct od_stretch) },
					 od_end_stretch(task, time, time) };
		event->size += timed;
		event->time = time - task->ring.time;
		task->ring.time = time;
	}
	od_ring_publish(&task->ring);
}

/* clock_gettime, or gettimeofday with no time zone. */
static bool read_clock(struct od_task *task, struct od_registers *regs)
{
	bool by_id = regs->rax == __NR_clock_gettime;
	__u64 address = by_id ? regs->rsi : regs->rdi, value[2], timed = timing_size();
	struct reading *reading;

	if ((!by_id && regs->rsi) || !address || task->traps ||
	    !od_vdso_time(regs->rax, regs->rdi, value) || od_poke(address, value, sizeof(value)))
		return false;
	reading = od_ring_reserve(&task->ring, sizeof(*reading) + timed);
	if (!reading)
		return false;
	*reading = (struct reading){
		{ sizeof(*reading), OD_EVENT_SYSCALL, od_count(reading->args), regs->rax, 0, 0 },
		{ by_id ? (__u64)(int)regs->rdi : regs->rdi, regs->rsi },
		{ OD_ITEM_OUTPUT, OD_SLOT_OTHER, sizeof(value) },
		{ value[0], value[1] },
	};
	finish(task, &reading->event, timed);
	regs->rax = 0;
	return true;
}

static bool read_id(struct od_task *task, struct od_registers *regs)
{
	__u64 timed = timing_size();
	struct od_event *event = od_ring_reserve(&task->ring, sizeof(*event) + timed);
	__u16 number = regs->rax;

	if (!event)
		return false;
	regs->rax = od_syscall6(number, 0, 0, 0, 0, 0, 0);
	*event = (struct od_event){ sizeof(*event), OD_EVENT_SYSCALL, 0, number, regs->rax, 0 };
	finish(task, event, timed);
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
	return od_record_directly(task);
}

void od_on_call(struct od_cpu *cpu)
{
	struct od_task *task = (struct od_task *)cpu;

	task->syncs++;
	od_age_cpuid_trap(task);
	od_note_arrival(task);
	if (!take_shortcut(task, &cpu->regs))
		od_record_call(task);
	if (od_is_summoned())
		od_rest(task, OD_IN_CODE);
}

void od_on_diverted(struct od_cpu *cpu)
{
	struct od_task *task = (struct od_task *)cpu;

	/* Code may have to be rewritten, or be in the middle of that. */
	od_note_arrival(task);
	od_hold_engine(task);
	od_sort_trap(cpu);
	if (od_parallel())
		od_leave(task);
}
