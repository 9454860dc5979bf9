// SPDX-License-Identifier: MIT
/*
 * The cheapest calls, which programs make most often: some servers read the clock a dozen times
 * for each request. Their events have a fixed form, the one that od_capture would give them, so
 * they go straight into the ring.
 */
#include "kernel/core/order.h"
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
	return od_times_stretches() ? sizeof(struct timing) : 0;
}

/* The ring has room for timing_size() more bytes of @event. */
static void finish(struct od_task *task, struct od_event *event, __u64 timed)
{
	if (timed) {
		__u64 time;

		/* No other task sees this event, so it may be timed early. Others must not be. */
		if (task->arrived - task->resumed < OD_LEAST_STRETCH)
			task->arrived = task->resumed;
		time = od_max(task->arrived, task->ring.time);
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
	if (timed && by_id && (int)regs->rdi == CLOCK_MONOTONIC)
		task->arrived = od_event_time(value[0] * OD_SECOND + value[1]);
	else
		od_note_arrival(task);
	finish(task, &reading->event, timed);
	regs->rax = 0;
	return true;
}

/* For an event with no items, and an argument of 0 if it has one. */
static bool log_result(struct od_task *task, __u8 kind, __u16 number, __u8 arg_count, __u64 result)
{
	__u64 size = sizeof(struct od_event) + arg_count * sizeof(__u64), timed = timing_size();
	struct od_event *event = od_ring_reserve(&task->ring, size + timed);

	if (!event)
		return false;
	*event = (struct od_event){ size, kind, arg_count, number, result, 0 };
	if (arg_count)
		*(__u64 *)(event + 1) = 0;
	od_note_arrival(task);
	finish(task, event, timed);
	return true;
}

static bool answer(struct od_task *task, __u8 arg_count, long result)
{
	/* A filter that the recording began under has refused it, and may owe it a signal. */
	if (od_failed(result) ||
	    !log_result(task, OD_EVENT_SYSCALL, task->cpu.regs.rax, arg_count, result))
		return false;
	task->cpu.regs.rax = result;
	return true;
}

static inline bool may_take_shortcut(const struct od_task *task)
{
	return !od_is_awaited(task) && !task->filter &&
	       !(od_facts->flags & (OD_FACTS_CHAOS | OD_FACTS_CHECKED)) && od_logging(task);
}

static bool take_shortcut(struct od_task *task, struct od_registers *regs)
{
	switch (regs->rax) {
	case __NR_clock_gettime:
	case __NR_gettimeofday:
		return read_clock(task, regs);
	case __NR_time:
		return !regs->rdi && !task->traps && answer(task, 1, od_seconds());
	case __NR_getpid:
	case __NR_getppid:
	case __NR_gettid:
	case __NR_getuid:
	case __NR_geteuid:
	case __NR_getgid:
	case __NR_getegid:
		return answer(task, 0, od_syscall6(regs->rax, 0, 0, 0, 0, 0, 0));
	}
	return false;
}

void od_on_call(struct od_cpu *cpu)
{
	struct od_task *task = (struct od_task *)cpu;
	bool is_plain = may_take_shortcut(task);

	task->syncs++;
	od_age_cpuid_trap(task);
	if (!is_plain || !take_shortcut(task, &cpu->regs)) {
		od_note_arrival(task);
		if (!is_plain || !od_record_directly(task))
			od_record_call(task);
	}
	if (od_is_summoned())
		od_rest(task, OD_IN_CODE);
}

void od_on_counter_site(struct od_cpu *cpu)
{
	struct od_task *task = (struct od_task *)cpu;

	if (may_take_shortcut(task) && !task->traps && !od_is_summoned()) {
		__u64 counter = __builtin_ia32_rdtsc();

		if (log_result(task, OD_EVENT_INSN, OD_INSN_RDTSC, 1, counter)) {
			task->syncs++;
			cpu->regs.rax = (__u32)counter;
			cpu->regs.rdx = counter >> 32;
			return;
		}
	}
	od_note_arrival(task);
	od_record_counter(cpu, OD_INSN_RDTSC);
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
