// SPDX-License-Identifier: MIT
#include "kernel/user/replay/main/counter.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/main/restore.h"
#include "kernel/user/replay/modes/exact/overlap.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/replay/syscalls/settle.h"
#include "kernel/user/replay/world/time/pool.h"

/* The latest read of the time stamp counter that was matched. */
struct landmark {
	__u64 counter, time;
};
OD_SHARED(struct landmark, landmark);

/* Both it and the clock usually count from boot. Otherwise any steady rate will do. */
static __u64 ticks_per_microsecond(void)
{
	__u64 rate = landmark->counter / (landmark->time / OD_MICROSECOND + 1);

	return rate >= 1000 && rate <= 6000 ? rate : 3000;
}

/* Programs measure the counter against the clock and then tell the time by it, so it keeps pace. */
static __u64 invent_counter(const struct od_task *task)
{
	__u64 elapsed = (od_world->now - landmark->time) / OD_MICROSECOND;

	return od_max(od_world->counter + 1 + task->streak,
		      landmark->counter + elapsed * ticks_per_microsecond());
}

void od_enter_counter(struct od_cpu *cpu, enum od_insn insn)
{
	struct od_task *task = od_come_back();
	const struct od_step *step;
	__u64 counter, processor;

	od_arrive(task);
	if (od_leave_startup(task))
		return;
	od_reset_scratch();
	task->call.row = NULL;
	task->call.number = task->call.result = 0;
	task->objects[0] = NULL;
	task->key = od_key_mix(OD_EVENT_INSN, insn);
	od_world->mode.match(task);
	step = task->step ?: od_take_pooled(task);
	counter = step ? od_max((__u64)od_result_of(step), od_world->invented_counter)
		       : invent_counter(task);
	if (task->step)
		*landmark = (struct landmark){ od_result_of(step), od_world->now };
	if (!step)
		od_world->invented_counter = counter;
	od_world->counter = od_max(od_world->counter, counter);
	processor = step ? od_arg_of(step, 0) : 0;
	cpu->regs.rax = (__u32)counter;
	cpu->regs.rdx = counter >> 32;
	if (insn == OD_INSN_RDTSCP)
		cpu->regs.rcx = processor;
	od_draft_start(&task->draft, OD_EVENT_INSN, insn, &processor, 1);
	task->draft.event.result = counter;
	od_complete(task);
	od_settle(task);
}
