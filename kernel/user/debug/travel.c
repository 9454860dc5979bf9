// SPDX-License-Identifier: MIT
/* The loop between translated code and the engine. */
#include "kernel/user/debug/debug.h"
#include "kernel/user/patch.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/main/counter.h"
#include "kernel/user/replay/main/dispatch.h"
#include "kernel/user/replay/main/faults.h"

#define MAX_FUEL (1ul << 62)

static __u64 fuel_given;
static struct od_style style;
static struct od_block *counted; /* the block that is running, if it is for the profile */
static bool has_hurried;

static bool is_marked(__u64 pc)
{
	return (style.marks && od_mark_at(pc)) || pc == style.attended;
}

static void choose_style(void)
{
	style = (struct od_style){ .is_marked = is_marked, .unlinked = od_ordered(OD_RUN_PROFILE) };
	if (od_in_focus()) {
		style.marks = od_debug->marks_hash;
		od_watch_arm(&style);
	}
	od_style_stop(&style);
}

static void count_ticks(void)
{
	od_clock()->tick += fuel_given - od_fuel;
	fuel_given = od_fuel;
}

/*
 * How many ticks the code may run for, or 0 if it must go by single instructions. That begins a
 * tick before the limit, so that the moment before the limit is known too.
 */
static __u64 free_ticks(void)
{
	const struct od_orders *orders = &od_debug->orders;
	__u64 tick = od_clock()->tick, last = orders->until.tick - !!orders->until.pc;

	if (tick >= last || (orders->flags & OD_RUN_STEP && od_in_focus() &&
			     (!orders->thread || orders->thread == od_world->running->tid)))
		return 0;
	return od_min(od_min(last, od_stretch_limit()) - tick, MAX_FUEL);
}

static void make_call(struct od_cpu *cpu, struct od_block *block)
{
	struct od_registers *regs = &cpu->regs;

	od_expect_no_stop();
	if (style.unlinked)
		od_profile_block(block);
	od_cache_pass_call(block, regs);
	if (od_ordered(OD_RUN_ASIDE))
		od_call_aside(regs);
	else
		od_enter_call(cpu);
}

/* Returns when the engine has run. */
static void run_stretch(struct od_cpu *cpu, bool after_exec)
{
	for (bool continues = false;; continues = true, after_exec = false) {
		struct od_block *block;
		__u64 ticks;

		if (od_reach(after_exec) || !continues || od_debug->orders.watched_count)
			choose_style();
		if (od_end_stretch())
			return;
		ticks = style.stepwise ? 0 : free_ticks();
		if (ticks)
			od_cache_style(&style);
		block = od_cache_find(cpu->regs.rip, !ticks);
		if (block && block->control == OD_ASKS_KERNEL)
			return make_call(cpu, block);
		od_fuel = fuel_given = ticks ?: MAX_FUEL;
		counted = style.unlinked ? block : NULL;
		od_cache_run(block, continues);
		count_ticks();
		if (counted)
			od_profile_block(block);
		counted = NULL;
	}
}

bool od_is_hurrying(void)
{
	return od_ordered(OD_RUN_NATIVELY) && od_events_done() < od_debug->orders.event;
}

/* Code that never reaches another event would not come back. */
static void hurry_if_ordered(void)
{
	if (od_is_hurrying() && od_next_step(od_world->running)) {
		has_hurried = true;
		od_resume();
	}
	if (has_hurried)
		od_patch_evict(0, OD_USER_END);
	has_hurried = false;
}

/* Only code that hurries comes here. */
void od_on_call(struct od_cpu *cpu)
{
	od_enter_call(cpu);
	od_resume_travel();
}

void od_travel(void)
{
	for (;;) {
		bool after_exec = od_finish_exec();

		od_begin_stretch();
		hurry_if_ordered();
		od_await_stop();
		run_stretch(od_cpu(), after_exec);
	}
}

/* A coroutine's engine stack holds nothing while its program runs. */
void od_resume_travel(void)
{
	od_start_afresh(od_travel);
}

void od_on_diverted(struct od_cpu *cpu)
{
	int signal = cpu->trap.si_signo;

	count_ticks();
	od_cache_recover(&cpu->regs);
	/* An instruction that is emulated has run, unlike one that faults. */
	if (counted)
		od_profile_part(counted,
				cpu->regs.rip - counted->pc +
					(signal == SIGSEGV && cpu->trap.si_code == SI_KERNEL));
	counted = NULL;
	/* These two come after their instruction. */
	if (signal == SIGTRAP || signal == SIGSYS) {
		od_remember(cpu->regs.rip - (signal == SIGTRAP ? 1 : 2));
	} else {
		od_remember(cpu->regs.rip);
		od_clock()->tasks[od_world->running->number].interrupted = cpu->regs.rip;
	}
	if (signal == SIGSYS && od_ordered(OD_RUN_ASIDE))
		od_call_aside(&cpu->regs);
	else
		od_sort_trap(cpu);
	od_resume_travel();
}

void od_on_fault(struct od_cpu *cpu)
{
	od_expect_no_stop();
	if (od_ordered(OD_RUN_ASIDE))
		od_reach_signal(cpu->trap.si_signo);
	else
		od_enter_fault(cpu);
}

void od_on_counter(struct od_cpu *cpu, enum od_insn insn)
{
	od_expect_no_stop();
	if (!od_ordered(OD_RUN_ASIDE))
		return od_enter_counter(cpu, insn);
	cpu->regs.rax = (__u32)++od_world->counter;
	cpu->regs.rdx = od_world->counter >> 32;
}
