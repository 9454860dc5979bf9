// SPDX-License-Identifier: MIT
/* Undoes what arrival.c and the recording have done. See kernel/user/guest.h. */
#include "kernel/user/patch.h"
#include "kernel/user/record/rest.h"
#include "kernel/user/record/turns.h"

#include <asm/prctl.h>

#define ALL_CAME (1u << 31)
#define NAP (500 * OD_MICROSECOND)
#define THREAD_PATIENCE (250 * OD_MILLISECOND)
#define GUARDIAN_PATIENCE (250 * OD_MILLISECOND)
#define RETRY_DELAY OD_SECOND

static __u32 undone, gone;

static __u64 now(void)
{
	return od_read_clock(CLOCK_MONOTONIC);
}

/* A thread that has left the program runs the engine's code a little longer. */
static bool summon_others(const struct od_process *process, bool pokes)
{
	bool all_came = od_load(&od_space.departing) == process->threads;

	for (const struct od_task *task = od_tasks; task; task = task->next) {
		if (!od_load(&task->alive) || od_load(&task->departs))
			continue;
		all_came &= task->tid == process->pid;
		if (pokes && task->process == process && task->tid)
			od_poke_thread(process->pid, task->tid);
	}
	return all_came;
}

static bool meet(struct od_task *task)
{
	__u64 deadline = now() + THREAD_PATIENCE;
	bool is_first;

	od_store(&task->departs, true);
	is_first = od_add(&od_space.departing, 1) == 1;
	for (__u32 count; !((count = od_load(&od_space.departing)) & ALL_CAME);) {
		if (summon_others(task->process, is_first) && count == task->process->threads &&
		    od_swap_if(&od_space.departing, count, count | ALL_CAME)) {
			od_futex_wake(&od_space.departing, __INT_MAX__);
		} else if (now() > deadline && od_swap_if(&od_space.departing, count, count - 1)) {
			od_space.stays_until = now() + RETRY_DELAY;
			od_store(&task->departs, false);
			return false;
		} else {
			od_futex_wait(&od_space.departing, count, is_first ? NAP : 10 * NAP);
		}
	}
	return true;
}

/* What is left of a stub is its "ret". */
static void leave_vdso(struct od_registers *regs)
{
	if (regs->rip - OD_VDSO_ADDRESS >= OD_PAGE)
		return;
	/* None of its calls waits, so one that is to start again has yet to move any bytes. */
	if ((__u8)od_peek_word(regs->rip) == 0x0f)
		regs->rax = od_syscall6(regs->rax, regs->rdi, regs->rsi, regs->rdx, 0, 0, 0);
	regs->rip = od_peek_word(regs->rsp);
	regs->rsp += sizeof(regs->rip);
}

static void undo_thread(struct od_task *task)
{
	const struct od_guest_thread *arrival = &task->arrival;
	stack_t stack = task->handling.stack;

	od_block(~0ul);
	leave_vdso(&task->cpu.regs);
	if (task->inbox.timer)
		od_sys(timer_delete, task->inbox.timer - 1);
	od_sys(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF);
	od_trap_counter(false);
	od_trap_cpuid(false);
	stack.ss_flags |= stack.ss_size ? 0 : SS_DISABLE;
	od_sys(sigaltstack, &stack);
	od_sys(set_tid_address, task->exit_cleanup.clear_tid);
	if (arrival->rseq)
		od_sys(rseq, arrival->rseq, arrival->rseq_size, 0, arrival->rseq_signature);
	od_take_role(task, OD_ROLE_GONE);
}

static void undo_actions(const struct od_process *process)
{
	/* This drops the pokes that are on their way. */
	od_set_action(SIGSEGV, SIG_IGN, 0);
	for (int signal = 1; signal <= OD_SIGNALS; signal++) {
		enum od_effect effect = od_signal_effect(&process->actions, signal);

		if (effect == OD_HANDLES || effect == OD_KILLS ||
		    OD_SIGNAL_BIT(signal) & OD_RESERVED_SIGNALS)
			od_sys(rt_sigaction, signal, &process->actions.of[signal], NULL,
			       sizeof(__u64));
	}
}

static void undo_process(struct od_process *process)
{
	/* A site may be gone, and then the look at it faults. */
	od_block(~OD_RESERVED_SIGNALS);
	od_patch_evict(0, OD_USER_END);
	od_block(~0ul);
	od_reopen_shared();
	od_sys(madvise, od_guest->vdso, od_guest->vdso_size, MADV_DONTNEED);
	undo_actions(process);
	for (int i = 0; i < OD_HIDDEN; i++)
		od_sys(close, process->hidden[i]);
}

static bool list_threads(const struct od_process *process)
{
	struct od_guest_thread *threads = od_map_memory(process->threads * sizeof(*threads));
	__u32 count = 0;

	for (const struct od_task *task = od_tasks; threads && task; task = task->next)
		if (task->departs && task->alive && count < process->threads)
			threads[count++] = (struct od_guest_thread){ .tid = task->tid,
								     .mask = task->handling.mask,
								     .regs = task->cpu.regs };
	od_guest->threads = threads;
	od_guest->thread_count = count;
	return threads;
}

static void await_guardian(__u32 pid)
{
	struct od_freeze *freeze = od_freeze();
	__u64 deadline = now() + GUARDIAN_PATIENCE;
	bool is_listed = false;

	od_store(&od_guest->state, OD_GUEST_READY);
	while (od_load(&freeze->guarded) && now() < deadline) {
		for (__u32 i = 0; !is_listed && i < od_count(freeze->leavers); i++)
			is_listed = od_swap_if(&freeze->leavers[i], 0, pid);
		od_futex_wait(&freeze->guarded, true, 10 * NAP);
	}
}

static void drop_session(void)
{
	for (const struct od_task *task = od_tasks; task; task = task->next)
		if (task->ring.bytes)
			od_sys(munmap, task->ring.bytes, OD_RING_SIZE);
	if (od_session)
		od_sys(munmap, od_session, OD_RINGS_OFFSET);
}

static void await_all(__u32 *count, const struct od_process *process)
{
	for (__u32 seen; (seen = od_load(count)) < process->threads;)
		od_futex_wait(count, seen, OD_SECOND);
}

static bool is_last(__u32 *count, const struct od_process *process)
{
	bool last = od_add(count, 1) == process->threads;

	if (last)
		od_futex_wake(count, __INT_MAX__);
	return last;
}

void od_turn_back(struct od_task *task)
{
	struct od_process *process = task->process;

	task->departs = true;
	undo_thread(task);
	is_last(&undone, process);
	await_all(&undone, process);
	if (task->inbox.full)
		od_raise(task, &task->inbox.signal);
	if (is_last(&gone, process)) {
		if (od_session)
			od_bury_helper();
		undo_process(process);
		if (od_session && list_threads(process))
			await_guardian(process->pid);
		drop_session();
		od_store(&od_guest->state, OD_GUEST_LEFT);
		od_futex_wake(&od_guest->state, __INT_MAX__);
	}
	for (__u32 state; (state = od_load(&od_guest->state)) != OD_GUEST_LEFT;)
		od_futex_wait(&od_guest->state, state, OD_SECOND);
	od_block(task->handling.mask);
	od_resume();
}

void od_depart(struct od_task *task, const struct od_registers *regs)
{
	if (!meet(task))
		return;
	task->cpu.regs = *regs;
	od_turn_back(task);
}
