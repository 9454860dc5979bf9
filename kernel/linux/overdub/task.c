// SPDX-License-Identifier: GPL-2.0
/* A task's way into and out of a recording, and past each sync point. */
#include <linux/overdub.h>
#include <linux/resume_user_mode.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "calls.h"
#include "crew.h"
#include "recording.h"

#define SCRATCH_SIZE SZ_16K
#define KICK_INTERVAL msecs_to_jiffies(4)

struct od_spill {
	struct od_spill *next;
	char bytes[];
};

int od_peek(void *to, __u64 from, __u64 size)
{
	return copy_from_user(to, u64_to_user_ptr(from), size) ? -EFAULT : 0;
}

int od_poke(__u64 to, const void *from, __u64 size)
{
	return copy_to_user(u64_to_user_ptr(to), from, size) ? -EFAULT : 0;
}

/*
 * No call is given this memory, so direct I/O needs no alignment of it. It starts as zeros, so that
 * a wrong row in the table can show the drain nothing but the task's own data.
 */
void *od_scratch(__u64 size)
{
	struct od_task *task = current->overdub;
	struct od_scratch *scratch = &task->scratch;
	struct od_spill *spill;

	if (size <= SCRATCH_SIZE - scratch->used) {
		void *room = scratch->base + scratch->used;

		scratch->used += OD_ALIGN8(size);
		return room;
	}
	spill = size < INT_MAX - PAGE_SIZE ? kvzalloc(sizeof(*spill) + size, OD_GFP) : NULL;
	if (!spill) {
		/* The event would lack a part. */
		if (fatal_signal_pending(current))
			task->ended = true;
		else
			od_stop(task->recording, "the kernel has no memory for a call's data");
		return NULL;
	}
	spill->next = scratch->spills;
	scratch->spills = spill;
	return spill->bytes;
}

void od_scratch_reset(struct od_task *task)
{
	struct od_scratch *scratch = &task->scratch;

	while (scratch->spills) {
		struct od_spill *spill = scratch->spills;

		scratch->spills = spill->next;
		kvfree(spill);
	}
	scratch->used = 0;
}

static void kick(struct timer_list *timer)
{
	set_notify_resume(container_of(timer, struct od_task, kick)->thread);
}

struct od_task *od_task_new(struct od_recording *recording, struct od_process *process,
			    struct task_struct *thread)
{
	struct od_process *fresh __free(kfree) = process ? NULL : kzalloc(sizeof(*fresh), OD_GFP);
	struct od_task *task __free(kfree) = kzalloc(sizeof(*task), OD_GFP);
	char *scratch __free(kvfree) = kvzalloc(SCRATCH_SIZE, OD_GFP);
	int error;

	if (!task || !scratch || (!process && !fresh))
		return ERR_PTR(-ENOMEM);
	task->recording = recording;
	task->thread = thread;
	error = od_channel_open(task);
	if (error)
		return ERR_PTR(error);

	if (process)
		refcount_inc(&process->users);
	else
		refcount_set(&fresh->users, 1);
	task->process = process ?: no_free_ptr(fresh);
	atomic_inc(&task->process->logging);
	kref_get(&recording->users);
	task->scratch.base = no_free_ptr(scratch);
	task->resumable = -1;
	timer_setup(&task->kick, kick, 0);
	thread->overdub = task;
	set_task_syscall_work(thread, OVERDUB);
	return_ptr(task);
}

void od_task_leave(struct od_task *task)
{
	od_crew_detach(task);
	timer_shutdown_sync(&task->kick);
	if (task->started)
		od_trap_instructions(false);
	od_reveal_signals(task);
	if (!task->exiting)
		atomic_dec(&task->process->logging);
	if (refcount_dec_and_test(&task->process->users))
		kfree(task->process);
	overdub_task_init(current);
	od_channel_close(task);
	od_recording_put(task->recording);
	od_scratch_reset(task);
	kvfree(task->scratch.base);
	kfree(task);
}

bool od_logging(const struct od_task *task)
{
	return !task->ended && od_recording_runs(task->recording);
}

void od_log(struct od_task *task, struct od_draft *draft, u64 time)
{
	if (!od_logging(task))
		return;
	od_ring_write(&task->ring, draft, time);
	od_ring_publish(&task->ring);
}

void od_arrive(struct od_task *task)
{
	task->at_sync = true;
	task->signal_first = false;
	od_scratch_reset(task);
	od_reveal_signals(task);
	od_crew_arrive(task);
}

void od_commit(struct od_task *task)
{
	od_crew_commit(task);
	set_thread_flag(TIF_NOTIFY_RESUME);
}

void overdub_resume(struct pt_regs *regs)
{
	struct od_task *task = current->overdub;

	if (!od_logging(task))
		return od_task_leave(task);
	if (!task->started)
		return;
	/* The sync point lasts until each signal that can be delivered there has been. */
	if ((task->at_sync || task->signal_first) && signal_pending(current)) {
		set_thread_flag(TIF_NOTIFY_RESUME);
		return;
	}
	if (task->unlogged)
		od_finish_restarted(task, regs);
	task->signal_first = false;

	task->at_sync = od_crew_resume(task, regs);
	if (task->at_sync) {
		od_reveal_signals(task);
		set_thread_flag(TIF_NOTIFY_RESUME);
	} else if (task->signal_waits) {
		timer_reduce(&task->kick, jiffies + KICK_INTERVAL);
	}
}

void overdub_foreign_call(void)
{
	struct od_task *task = current->overdub;

	od_stop(task->recording, "the program made a 32-bit system call or a vsyscall");
	od_task_leave(task);
}
