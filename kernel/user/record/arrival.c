// SPDX-License-Identifier: MIT
/* The engine's first steps in a running program. See kernel/user/guest.h. */
#include "kernel/user/maps.h"
#include "kernel/user/record/rest.h"
#include "kernel/user/record/turns.h"
#include "kernel/user/record/writes.h"

#include <linux/rseq.h>

static struct od_process process;
static struct od_task **tasks;
static bool is_welcome;

static void read_actions(void)
{
	for (int signal = 1; signal <= OD_SIGNALS; signal++)
		od_sys(rt_sigaction, signal, NULL, &process.actions.of[signal], sizeof(__u64));
}

static bool take_descriptors(void)
{
	int fds[OD_HIDDEN_PROGRAM];
	bool received = od_receive_fds(od_guest->socket, fds, od_count(fds));

	od_sys(close, od_guest->socket);
	for (int i = 0; i < OD_HIDDEN; i++)
		process.hidden[i] = received && i < OD_HIDDEN_PROGRAM ? od_hide(fds[i]) : -1;
	return received;
}

static void add_mappings(struct od_task *task)
{
	for (__u32 i = 0; i < od_guest->mapping_count; i++) {
		od_maps_add(od_guest->mappings[i]);
		if (od_guest->mappings[i].kind == OD_MAPPING_SHARED)
			od_share(task, od_guest->mappings[i].object);
	}
	/* Nobody has looked for rdtsc and cpuid in its files. */
	od_maps.generates_code = true;
	od_maps.heap_start = od_guest->image.brk;
	od_maps.brk = od_sys(brk, 0);
	od_note_image(&od_guest->image, od_guest->program, od_guest->stack, od_guest->stack_size);
}

/* Returns false if the process cannot be recorded. */
static bool join(struct od_task *task)
{
	if (!take_descriptors() || od_join_session(task, process.hidden[OD_HIDDEN_SESSION]))
		return false;
	for (__u32 i = 0; i < od_guest->thread_count; i++)
		od_task_connect(tasks[i], od_channel_open());
	od_space_begin(task);
	add_mappings(task);
	od_prepare_tracking(task);
	od_space.threaded = od_guest->thread_count > 1;
	for (int signal = 1; signal <= OD_SIGNALS; signal++)
		od_install_action(task, signal);
	return true;
}

/* The guardian has made sure that there is room for the tasks. */
static void settle(void)
{
	tasks = od_map_memory(od_guest->thread_count * sizeof(*tasks));
	for (__u32 i = 0; i < od_guest->thread_count; i++) {
		tasks[i] = od_task_new(&process);
		tasks[i]->tid = od_guest->threads[i].tid;
	}
	process.pid = od_sys(getpid);
	read_actions();
	od_cpu_attach(&tasks[0]->cpu, NULL);
	is_welcome = join(tasks[0]);
	process.threads = od_guest->thread_count;
	od_store(&od_guest->state, OD_GUEST_SETTLED);
	od_futex_wake(&od_guest->state, __INT_MAX__);
}

/* The kernel stores to a registered area at any time, which no replay could repeat. */
static void take_thread(struct od_task *task, const struct od_guest_thread *thread,
			const stack_t *stack)
{
	__u64 size;

	task->arrival = *thread;
	task->cpu.regs = thread->regs;
	task->handling.mask = thread->mask;
	if (!(stack->ss_flags & SS_DISABLE))
		task->handling.stack =
			(stack_t){ stack->ss_sp, stack->ss_flags & SS_AUTODISARM, stack->ss_size };
	od_sys(get_robust_list, 0, &task->exit_cleanup.robust_list, &size);
	od_sys(prctl, PR_GET_TID_ADDRESS, &task->exit_cleanup.clear_tid);
	od_sys(set_tid_address, &task->alive);
	if (thread->rseq && od_sys(rseq, thread->rseq, thread->rseq_size, RSEQ_FLAG_UNREGISTER,
				   thread->rseq_signature))
		task->arrival.rseq = 0;
}

/* glibc aborts if a new thread cannot do what its creator had done before the recorder came. */
bool od_defers_rseq(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (!od_guest || call->number != __NR_rseq || call->args[2] || task->arrival.rseq)
		return false;
	task->arrival.rseq = call->args[0];
	task->arrival.rseq_size = call->args[1];
	task->arrival.rseq_signature = call->args[3];
	call->result = 0;
	return true;
}

void od_arrive(struct od_guest_thread *thread)
{
	struct od_task *task;
	stack_t stack;

	od_guest = (void *)OD_GUEST_ADDRESS;
	od_sys(sigaltstack, NULL, &stack);
	if (thread == od_guest->threads)
		settle();
	while (od_load(&od_guest->state) == OD_GUEST_ARRIVING)
		od_futex_wait(&od_guest->state, OD_GUEST_ARRIVING, OD_SECOND);
	task = tasks[thread - od_guest->threads];
	take_thread(task, thread, &stack);
	if (!is_welcome) {
		od_cpu_attach(&task->cpu, NULL);
		od_turn_back(task);
	}
	task->traps = task->meets_code = true;
	od_task_attach(task);
	od_trap_counter(true);
	od_trap_cpuid(true);
	od_block(~OD_RESERVED_SIGNALS);
	od_return(task);
	od_install_mask(task);
	od_resume();
}
