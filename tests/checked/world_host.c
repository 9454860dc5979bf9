// SPDX-License-Identifier: MIT
#include "tests/checked/world_host.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/main/dispatch.h"
#include "kernel/user/replay/modes/mutated/mutated.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/syscalls/clone.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "tests/checked/unit.h"

#define PID 100
#define OBJECTS (OD_STDERR + 1)
#define POSITION (sizeof(struct od_plan) / 8)
#define SECTION(name, count) .name = { offsetof(struct plan, name), count }

static const struct plan {
	struct od_plan header;
	struct od_step step;
	struct od_event event;
	struct od_plan_task tasks[2];
	struct od_plan_object objects[OBJECTS];
	struct od_plan_key keys[1];
	char names[1];
} plan = {
	.header = { .first_step = POSITION,
		    .last_step = POSITION,
		    .end_step = offsetof(struct plan, tasks) / 8,
		    .step_count = 1,
		    .last_pid = PID,
		    SECTION(tasks, 2),
		    SECTION(objects, OBJECTS),
		    SECTION(keys, 1),
		    SECTION(names, 1),
		    .facts = { .pid = PID, .limits = { [0 ... 15] = { 1 << 20, 1 << 20 } } } },
	.step = { .task = 1, .family = OD_EXIT },
	.event = { sizeof(struct od_event), OD_EVENT_SYSCALL, .number = __NR_exit_group },
	.tasks[1] = { POSITION, POSITION, 1, .pid = PID, .tid = PID, .ends = true },
};

static struct {
	struct od_control_block block;
	struct od_output outputs[OBJECTS + OD_NEW_OUTPUTS];
} control;

static char scratch_memory[OD_SCRATCH_SIZE] __attribute__((aligned(OD_PAGE)));
static struct od_scratch scratch = { scratch_memory };

static void stop(void)
{
	fail(__FILE__, __LINE__, "the replay has ended");
}

const struct od_hooks od_hooks = { .resume = stop, .linger = stop, .counts_ticks = true };

struct od_task *start_world(void)
{
	static struct od_task *by_number[2];
	static __u32 cursors[2] = { 0, POSITION };

	/* Messages show in the test's output. */
	od_sys(dup2, 2, OD_FD_CONTROL);
	for (int fd = OD_FD_CONTROL + 1; fd <= OD_FD_DRAIN; fd++)
		od_sys(dup2, 1, fd);
	od_plan = &plan.header;
	od_facts = &od_plan->facts;
	od_control = &control.block;
	od_arena_setup();
	od_world = od_new(struct od_world);
	*od_world = (struct od_world){ .by_number = by_number,
				       .cursors = cursors,
				       .head = POSITION,
				       .next_deadline = OD_NEVER,
				       .last_pid = PID };
	od_objects_setup();
	od_space_enter();
	od_cpu()->scratch = &scratch;
	/* Under a change, this would want a drain. */
	od_world->running = od_task_first();
	od_control->flags = OD_REPLAY_MUTATED;
	od_enter_mutated_mode();
	return od_world->running;
}

long world_call(long number, const __u64 *args)
{
	struct od_registers *regs = &od_cpu()->regs;

	*regs = (struct od_registers){ .rax = number,
				       .rdi = args[0],
				       .rsi = args[1],
				       .rdx = args[2],
				       .r10 = args[3],
				       .r8 = args[4],
				       .r9 = args[5] };
	od_world->running->idle_calls = od_world->running->streak = 0;
	od_enter_call(od_cpu());
	return regs->rax;
}
