// SPDX-License-Identifier: MIT
/* New threads and processes. */
#include "kernel/user/clone.h"
#include "kernel/user/maps.h"
#include "kernel/user/record/turns.h"
#include "kernel/user/record/writes.h"

#include <asm/prctl.h>

static void begin(struct od_task *task)
{
	od_draft_first(&task->draft, task->tid);
	task->time = od_now();
	od_commit(task);
	od_install_mask(task);
	od_resume();
}

static void note_pid(struct od_process *process)
{
	__u32 pid = od_sys(getpid);

	/* A parent in an outer namespace shows as 0. */
	process->foreign |= pid != process->pid && !od_sys(getppid);
	process->pid = pid;
}

static void start_in_same_space(void *argument)
{
	struct od_task *task = argument;

	note_pid(task->process);
	od_task_attach(task);
	task->contends = false;
	begin(task);
}

static void inherit(struct od_task *child, const struct od_task *parent,
		    const struct od_clone *clone)
{
	child->cpu.regs = parent->cpu.regs;
	child->cpu.regs.rax = 0;
	child->cpu.regs.rsp = clone->stack ?: child->cpu.regs.rsp;
	child->handling.mask = parent->handling.mask;
	child->filter = parent->filter;
	child->traps = parent->traps;
	child->meets_code = parent->meets_code;
	child->cpuid_trap_calls = parent->cpuid_trap_calls;
	child->resumed = 0;
	child->exit_cleanup = (struct od_exit_cleanup){
		.clear_tid = clone->flags & CLONE_CHILD_CLEARTID ? clone->child_tid : 0,
	};
}

static struct od_process *copy_process(const struct od_process *parent)
{
	struct od_process *process = od_map_memory(sizeof(*process));

	if (!process)
		return NULL;
	memcpy(process, parent, offsetof(struct od_process, fds));
	process->threads = 0;
	process->borrows_memory = true;
	return process;
}

/*
 * The kernel clears @alive when the child ends or execs. The engine waits for that in place of
 * CLONE_VFORK, so that the parent can log the call before its child runs.
 */
static long clone_in_same_space(struct od_task *task, const struct od_clone *clone,
				struct od_channel *channel, struct od_task **made)
{
	struct od_process *process =
		clone->flags & CLONE_THREAD ? task->process : copy_process(task->process);
	struct od_task *child = process ? od_task_new(process) : NULL;
	__u64 args[6] = { (clone->flags & ~(CLONE_VFORK | CLONE_CHILD_SETTID)) |
				  CLONE_CHILD_CLEARTID,
			  0, clone->parent_tid, 0, clone->tls };
	long tid = -ENOMEM;

	if (child) {
		inherit(child, task, clone);
		if (clone->flags & CLONE_VFORK)
			child->handling.stack = task->handling.stack;
		od_task_connect(child, channel);
		args[1] = (__u64)child->cpu.stack - 16;
		args[3] = (__u64)&child->alive;
		od_space.threaded = true;
		process->threads++;
		child->contends = true;
		tid = od_clone(args, start_in_same_space, child);
	}
	if (tid > 0) {
		*made = child;
		if (clone->flags & CLONE_CHILD_SETTID)
			od_poke(clone->child_tid, &tid, sizeof(__u32));
		return tid;
	}
	if (child) {
		process->threads--;
		child->alive = false;
	}
	if (process && process != task->process)
		od_sys(munmap, process, sizeof(*process));
	return tid;
}

static void forget_unforked(void)
{
	for (struct od_mapping *mapping = od_maps_after(0); mapping;) {
		__u64 end = mapping->end;

		if (mapping->traits & OD_MAPPING_NOT_FORKED)
			od_maps_remove(mapping->start, end);
		mapping = od_maps_after(end);
	}
}

static long fork(struct od_task *task, const struct od_clone *clone, struct od_channel *channel)
{
	long pid = od_sys(clone, clone->flags & ~CLONE_VFORK, 0, clone->parent_tid,
			  clone->child_tid, clone->tls);

	if (pid)
		return pid;
	for (struct od_task *other = od_tasks; other; other = other->next)
		other->alive = other == task;
	note_pid(task->process);
	task->process->threads = 1;
	task->process->borrows_memory = false;
	task->inbox = (struct od_inbox){ 0 };
	task->syncs = task->laziness = task->posted.file = 0;
	task->opened.fd = -1;
	task->looked.path = 0;
	task->arrival.rseq = 0;
	task->process->describing = 0;
	od_forget_tracking(task);
	forget_unforked();
	inherit(task, task, clone);
	od_task_connect(task, channel);
	od_task_attach(task);
	od_space_begin(task);
	begin(task);
	return 0;
}

static void await_exec(struct od_task *task, struct od_task *child)
{
	struct od_process *process = child->process;

	od_capture(&task->draft, &task->call);
	od_draft_item(&task->draft, OD_ITEM_WAITS, 0, "", 0);
	od_log(task, &task->draft, task->time);
	od_publish(task);
	child->awaited = true;
	od_leave(task);
	while (od_load(&child->alive))
		od_futex_wait(&child->alive, true, OD_SECOND);
	od_return(task);
	child->awaited = false;
	od_sys(munmap, process, sizeof(*process));
	if (od_parallel()) {
		od_draft_start(&task->draft, OD_EVENT_OWN, OD_OWN_TURN, NULL, 0);
		task->time = 0;
		od_commit(task);
	}
	task->cpu.regs.rax = task->call.result;
	od_install_mask(task);
	od_deliver(task, OD_SIGNAL_AFTER, false);
	od_resume();
}

void od_note_unsharing(struct od_process *process, __u64 flags)
{
	if (process->threads == 1)
		return;
	process->descriptors_vary |= !!(flags & CLONE_FILES);
	process->directories_vary |= !!(flags & (CLONE_FS | CLONE_NEWNS));
}

/* Threads usually share these, and processes do not. */
static void note_sharing(struct od_process *process, __u64 flags)
{
	__u64 unusual = flags & CLONE_THREAD ? ~flags : flags;

	process->descriptors_vary |= !!(unusual & CLONE_FILES);
	process->directories_vary |= !!(unusual & CLONE_FS);
}

void od_record_clone(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_task *child = NULL;
	struct od_channel *channel;
	struct od_clone clone;
	struct od_child made;

	call->result = -ENOSYS;
	if (!od_clone_of(call, &clone))
		return;
	note_sharing(task->process, clone.flags);
	if (clone.flags & CLONE_THREAD)
		od_prepare_tracking(task);
	/* The child must not get a signal before it has stacks of its own. */
	od_block(~0ul);
	channel = od_channel_open();
	made = (struct od_child){ channel ? channel->task : 0, clone.flags };
	task->time = od_now();
	call->result = clone.flags & CLONE_VM ? clone_in_same_space(task, &clone, channel, &child)
					      : fork(task, &clone, channel);
	if (call->result > 0) {
		od_forget_tracer(call->result);
		od_draft_value(&task->draft, OD_ITEM_CHILD, 0, made);
	} else if (channel) {
		od_channel_close(channel);
	}
	od_block(~OD_RESERVED_SIGNALS);
	if (child && clone.flags & CLONE_VFORK && !(clone.flags & CLONE_THREAD))
		await_exec(task, child);
	od_install_mask(task);
}

void od_record_thread(struct od_task *task)
{
	static const __u64 no_base;
	struct od_call *call = &task->call;

	if (call->number == __NR_set_tid_address) {
		task->exit_cleanup.clear_tid = call->args[0];
		call->result = task->tid;
	} else if (call->number == __NR_arch_prctl && call->args[0] == ARCH_GET_GS) {
		call->result = od_poke(call->args[1], &no_base, sizeof(no_base));
	} else {
		od_perform(task);
	}
	if (call->number == __NR_set_robust_list && !call->result)
		task->exit_cleanup.robust_list = call->args[0];
}
