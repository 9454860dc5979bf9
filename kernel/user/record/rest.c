// SPDX-License-Identifier: MIT
#include "kernel/user/record/rest.h"

#include "kernel/user/record/turns.h"

#define POKER_PATIENCE 500
#define POKER_NAP (200 * OD_MICROSECOND)

void od_take_role(struct od_task *task, enum od_role role)
{
	struct timespec nap = od_timespec(POKER_NAP);

	if (!task->ring.channel)
		return;
	__atomic_store_n(&task->ring.channel->role, role, __ATOMIC_SEQ_CST);
	for (int i = 0; role >= OD_ROLE_EXECS && i < POKER_PATIENCE &&
			__atomic_load_n(&od_freeze()->poking, __ATOMIC_SEQ_CST);
	     i++)
		od_sys(nanosleep, &nap);
}

static void sit_out(struct od_task *task, __u32 word)
{
	struct od_process *process = task->process;
	__u32 attempt = word / OD_PHASES, described = od_load(&process->described);

	od_store(&task->ring.channel->attempt, attempt);
	if (!od_await_change(&od_freeze()->word, word) || od_load(&od_freeze()->word) != ++word)
		return;
	od_add(&process->describing, 1);
	if (__atomic_load_n(&od_freeze()->word, __ATOMIC_SEQ_CST) == word && described != attempt &&
	    od_swap_if(&process->described, described, attempt))
		od_describe_process(task, attempt);
	if (!od_add(&process->describing, -1))
		od_futex_wake(&process->describing, __INT_MAX__);
	od_await_change(&od_freeze()->word, word);
}

/* The drain may give up at any moment, and a description must still be of threads that rest. */
static void await_description(struct od_process *process)
{
	for (__u32 count; (count = __atomic_load_n(&process->describing, __ATOMIC_SEQ_CST));)
		od_futex_wait(&process->describing, count, OD_SECOND);
}

static void freeze(struct od_task *task, const struct od_registers *regs, bool waits)
{
	__u32 word = od_load(&od_freeze()->word);

	if (word % OD_PHASES != OD_GATHERING || !od_logging(task))
		return;
	od_publish(task);
	od_describe_thread(task, regs, waits);
	sit_out(task, word);
	await_description(task->process);
}

void od_rest(struct od_task *task, enum od_resting_place place)
{
	bool pauses = place == OD_IN_CODE && od_has_company();
	struct od_registers regs = task->cpu.regs;

	/* Its parent waits for it, so it must get on with its exec. */
	if (task->process->borrows_memory || (od_is_leaving() && od_now() < od_space.stays_until))
		return;
	if (place == OD_IN_CALL)
		od_restart_call(&regs, regs.rax);
	if (pauses)
		od_pause(task);
	freeze(task, &regs, pauses);
	if (od_is_leaving() && !task->midway)
		od_depart(task, &regs);
	if (pauses)
		od_go_on(task);
}
