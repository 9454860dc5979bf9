// SPDX-License-Identifier: MIT
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/assert.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/sched/processor.h"

#include <asm/prctl.h>

#define SAVED_REGISTERS 6 /* that od_switch pops */
#define SPINS 200 /* outlasts most calls, and costs less than a sleep */

enum run_token {
	HELD_ELSEWHERE,
	PASSED,
	ERRAND
};

/* Whether a task that is away can take the run token. */
struct claim {
	enum {
		TAKEN,
		WANTED, /* taken, and some task may sleep on this word */
		FREE
	} state;
} __attribute__((aligned(64)));
OD_SHARED(struct claim, claim);

struct errands {
	void (*latest)(void);
};
OD_SHARED(struct errands, errands);

struct od_coroutine {
	char stack[OD_STACK_SIZE];
	char scratch_memory[OD_SCRATCH_SIZE];
	struct od_fpu fpu;
	struct od_registers regs;
	struct od_scratch scratch;
	void *stack_pointer;
	struct od_coroutine *next; /* in this process */
	struct od_coroutine *next_spare;
};

static struct od_cpu cpu;
static char signal_stack[OD_SIGNAL_STACK_SIZE];
static struct od_coroutine *coroutines, *spares, *current;
static struct od_space *space;

void od_space_enter(void)
{
	int error = od_cpu_attach(&cpu, signal_stack);

	if (error)
		od_end(OD_END_FAILED,
		       "this kernel has no Syscall User Dispatch; Linux 5.11 added it");
	if (!od_hooks.counts_ticks)
		od_set_timer(od_poke_timer(CLOCK_THREAD_CPUTIME_ID), OD_TICK);
}

void od_set_fs_base(__u64 base)
{
	if (od_world->has_fsgsbase)
		__asm__ volatile("wrfsbase %0" : : "r"(base));
	else
		od_sys(arch_prctl, ARCH_SET_FS, base);
}

void od_reset_scratch(void)
{
	od_scratch_reset(cpu.scratch);
}

static void load(struct od_task *task)
{
	current = task->coroutine;
	cpu.regs = current->regs;
	cpu.stack = current->stack + OD_STACK_SIZE;
	cpu.scratch = &current->scratch;
	od_fpu_restore(&current->fpu);
	od_set_fs_base(task->fs_base);
}

/* It may be the current one: none is taken until another task runs. */
static void spare(struct od_coroutine *coroutine)
{
	coroutine->next_spare = spares;
	spares = coroutine;
}

static struct od_coroutine *take_coroutine(void)
{
	struct od_coroutine *coroutine = spares;

	if (coroutine) {
		od_assert(coroutine != current);
		spares = coroutine->next_spare;
		return coroutine;
	}
	coroutine = od_map_memory(sizeof(*coroutine));
	if (!coroutine)
		od_end(OD_END_FAILED, "there is no room for another thread");
	coroutine->next = coroutines;
	return coroutines = coroutine;
}

void od_coroutine_start(struct od_task *task, const struct od_registers *regs, void (*begin)(void))
{
	struct od_coroutine *coroutine = take_coroutine();
	void **top;

	coroutine->regs = *regs;
	coroutine->scratch.base = coroutine->scratch_memory;
	od_fpu_save(&coroutine->fpu);
	top = (void **)(coroutine->stack + OD_STACK_SIZE) - 2;
	*top = begin;
	coroutine->stack_pointer = top - SAVED_REGISTERS;
	task->coroutine = coroutine;
	space = space ?: od_new(struct od_space);
	task->space = space;
	space->tasks++;
}

static void await_run_token(void)
{
	while (!od_swap_if(&space->run_token, PASSED, HELD_ELSEWHERE))
		if (od_swap_if(&space->run_token, ERRAND, HELD_ELSEWHERE))
			errands->latest();
		else
			od_sys(futex, &space->run_token, FUTEX_WAIT, HELD_ELSEWHERE);
	od_assert(space->tasks);
}

static void pass_run_token(struct od_space *to)
{
	od_store(&to->run_token, PASSED);
	od_futex_wake(&to->run_token, 1);
}

void od_hand_over(struct od_task *next)
{
	od_world->running = next;
	if (next)
		pass_run_token(next->space);
	else if (__atomic_exchange_n(&claim->state, FREE, __ATOMIC_RELEASE) == WANTED)
		od_futex_wake((__u32 *)&claim->state, 1);
}

void od_take_run_token(void)
{
	for (int i = 0; i < SPINS && od_load(&claim->state) != WANTED; i++) {
		if (od_load(&claim->state) == FREE && od_swap_if(&claim->state, FREE, TAKEN))
			return;
		__builtin_ia32_pause();
	}
	while (__atomic_exchange_n(&claim->state, WANTED, __ATOMIC_ACQUIRE) != FREE)
		od_sys(futex, &claim->state, FUTEX_WAIT, WANTED);
}

void od_send_errand(struct od_space *to, void (*errand)(void))
{
	errands->latest = errand;
	od_store(&to->run_token, ERRAND);
	od_futex_wake(&to->run_token, 1);
}

void od_set_entangled(bool entangled)
{
	space->entangled = entangled;
}

bool od_is_own_space(const struct od_space *other)
{
	return other == space;
}

void od_task_state(const struct od_task *task, struct od_registers *regs, struct od_fpu *fpu)
{
	*regs = task->coroutine == current ? cpu.regs : task->coroutine->regs;
	if (task->coroutine == current)
		od_fpu_save(fpu);
	else
		*fpu = task->coroutine->fpu;
}

bool od_space_fork(struct od_task *task)
{
	struct od_space *new = od_new(struct od_space);
	long pid;

	if (!od_world->overlaps)
		od_pin();
	if (task->space)
		task->space->tasks--;
	new->tasks = 1;
	new->entangled = space->entangled;
	task->space = new;
	task->coroutine = current;
	pid = od_sys(clone, CLONE_FILES | CLONE_PARENT | SIGCHLD);
	if (pid < 0)
		od_end(OD_END_FAILED, "the replayer could not start a process (errno %ld)", -pid);
	if (pid)
		return false;
	space = new;
	spares = NULL;
	for (struct od_coroutine *other = coroutines; other; other = other->next)
		if (other != current)
			spare(other);
	od_space_enter();
	await_run_token();
	return true;
}

void od_space_move(struct od_task *task)
{
	if (od_space_fork(task))
		return;
	spare(current);
	od_switch_to(task);
}

void od_coroutine_end(struct od_task *task)
{
	/* Only its own process can reach it. Another ends a vfork's child too seldom to matter. */
	if (task->space == space)
		spare(task->coroutine);
	task->coroutine = NULL;
	od_assert(task->space->tasks);
	task->space->tasks--;
}

void od_switch_to(struct od_task *next)
{
	struct od_coroutine *previous = current;
	void *abandoned;

	od_world->running = next;
	if (!next || next->space != space) {
		bool ends = !space->tasks;

		od_note_wait();
		if (ends)
			od_free(space, sizeof(*space));
		od_hand_over(next);
		if (ends)
			od_sys(exit_group, 0);
		await_run_token();
		next = od_world->running;
	}
	od_assert(next->space == space && next->coroutine);
	if (next->coroutine == previous)
		return;
	if (previous) {
		previous->regs = cpu.regs;
		od_fpu_save(&previous->fpu);
	}
	load(next);
	od_switch(previous ? &previous->stack_pointer : &abandoned, current->stack_pointer);
}
