// SPDX-License-Identifier: MIT
/* The sandbox's first process. It starts the program's, buries the dead, and outlasts a halt. */
#include "kernel/user/elf.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/base/plan_check.h"
#include "kernel/user/replay/base/processor.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/checkpoint/checkpoint.h"
#include "kernel/user/replay/modes/exact/exact.h"
#include "kernel/user/replay/modes/live/live.h"
#include "kernel/user/replay/modes/mutated/mutated.h"
#include "kernel/user/replay/modes/steady/steady.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/errands.h"
#include "kernel/user/replay/syscalls/clone.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <asm/hwcap2.h>
#include <linux/wait.h>

static __u64 size_of(int fd)
{
	struct stat status = { 0 };

	od_sys(fstat, fd, &status);
	return status.st_size;
}

static void *map_file(int fd, int protection)
{
	__u64 size = size_of(fd);
	long address = od_sys(mmap, od_zone_hint(size), size, protection, MAP_SHARED, fd);

	if (od_failed(address))
		od_end(OD_END_FAILED, "the replayer cannot map its plan (errno %ld)", -address);
	return (void *)address;
}

static void make_world(const __u64 *auxv)
{
	const struct od_plan_task *tasks = od_section_of(struct od_plan_task, tasks);
	struct od_world *world = od_new(struct od_world);

	world->by_number = od_alloc((od_plan->tasks.count + 2) * sizeof(*world->by_number));
	world->cursors = od_alloc((od_plan->tasks.count + 2) * sizeof(*world->cursors));
	for (__u64 number = 1; number < od_plan->tasks.count; number++)
		world->cursors[number] = tasks[number].first;
	world->head = od_plan->step_count ? od_plan->first_step : 0;
	world->next_deadline = OD_NEVER;
	world->now = od_restores(od_step_at(world->head)) ? od_time_of(od_step_at(world->head))
							  : od_facts->monotonic;
	world->random = od_facts->seed;
	world->last_pid = od_plan->last_pid;
	for (; auxv[0] != AT_NULL; auxv += 2)
		world->has_fsgsbase |= auxv[0] == AT_HWCAP2 && auxv[1] & HWCAP2_FSGSBASE;
	od_world = world;
}

static void __attribute__((noreturn)) run_program(void)
{
	static const int faults[] = { SIGSYS, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP };

	for (__u64 i = 0; i < od_count(faults); i++)
		od_catch(faults[i], 0);
	od_block(OD_SIGNAL_BIT(SIGPIPE) | OD_SIGNAL_BIT(SIGXFSZ));
	od_space_enter();
	/* A read of the counter that the recorder missed must not pass unnoticed. */
	od_trap_counter(true);
	od_switch_to(od_task_first());
	__builtin_trap();
}

static void enter_mode(void)
{
	if (!od_mutated())
		return od_enter_exact_mode();
	od_save_setup();
	if (od_control->flags & OD_REPLAY_STEADY)
		return od_enter_steady_mode();
	od_enter_mutated_mode();
	if (od_control->flags & OD_REPLAY_LIVE)
		od_allow_going_live();
}

void od_main(__u64 *stack)
{
	int status;

	od_plan = map_file(OD_FD_PLAN, PROT_READ);
	od_control = map_file(OD_FD_CONTROL_BLOCK, OD_READ_WRITE);
	od_check_plan(size_of(OD_FD_PLAN));
	od_facts = &od_plan->facts;
	od_processor_setup();
	od_arena_setup();
	make_world(od_stack_auxv(stack));
	if (!od_world->head)
		od_end(OD_END_FINISHED, "%s", "");
	od_errands_setup();
	od_checkpoint_setup();
	od_objects_setup();
	od_hook(setup);
	enter_mode();
	if (!od_sys(clone, CLONE_FILES | SIGCHLD))
		run_program();
	while (od_sys(wait4, -1, &status, __WALL) > 0)
		if (status == OD_HALTED && od_takes_directives())
			od_await_resumption();
		else if (status)
			od_end(OD_END_FAILED, "a process of the replay died (wait status %d)",
			       status);
	od_end(OD_END_FAILED, "the replay's processes have vanished");
}
