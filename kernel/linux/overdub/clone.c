// SPDX-License-Identifier: GPL-2.0
/* The beginnings and ends of threads and processes. */
#include <linux/overdub.h>
#include <linux/sched/signal.h>

#include "calls.h"
#include "crew.h"
#include "recording.h"

/* How long the end of a process waits for the last events of its other threads. */
#define SIBLING_PATIENCE (3 * HZ)

void od_record_clone(struct od_task *task)
{
	if (od_is_withheld(&task->call))
		od_record_refused(task);
	else
		od_perform(task);
}

static struct od_task *adopt(struct od_task *parent, struct task_struct *thread, u64 flags)
{
	struct od_process *process = flags & CLONE_THREAD ? parent->process : NULL;
	struct od_task *child;

	if (!od_logging(parent))
		return NULL;
	child = od_task_new(parent->recording, process, thread);
	if (!IS_ERR(child))
		return child;
	od_stop(parent->recording, PTR_ERR(child) == -ENOMEM ?
		"the kernel has no memory for a new task" : OD_TOO_MANY_TASKS);
	return NULL;
}

/* The call is logged here, since its event must come before the child's. */
void overdub_forked(struct task_struct *thread, pid_t tid, u64 clone_flags)
{
	struct od_task *task = current->overdub, *child;
	struct od_child made = { .clone_flags = clone_flags };

	if (!task->started)
		return;
	child = adopt(task, thread, clone_flags);
	if (!child) {
		clear_tsk_thread_flag(thread, TIF_NOTSC);
		clear_tsk_thread_flag(thread, TIF_NOCPUID);
		return;
	}
	child->started = true;
	made.task = child->id;
	task->time = od_now();
	task->call.result = tid;
	od_crew_fork(task, child, thread, clone_flags);
	od_draft_value(&task->draft, OD_ITEM_CHILD, 0, made);
	if (clone_flags & CLONE_VFORK)
		od_draft_item(&task->draft, OD_ITEM_WAITS, 0, "", 0);
	od_finish_call(task);
}

void overdub_child_starts(void)
{
	struct od_task *task = current->overdub;

	task->at_sync = true;
	task->time = od_now();
	od_draft_first(&task->draft, task_pid_vnr(current));
	od_commit(task);
}

bool od_claim_end(struct od_task *task)
{
	task->ends_process = !atomic_xchg(&task->process->ending, 1);
	return task->ends_process;
}

void od_record_exit(struct od_task *task)
{
	task->call.result = 0;
	if (task->call.number == __NR_exit) {
		task->time = od_now();
		od_finish_call(task);
		task->ended = true;
	} else if (od_claim_end(task)) {
		task->unlogged = false;
	}
	od_perform(task);
}

/* Replay ends the other threads at this event, so it must follow all of theirs. */
static void log_end(struct od_task *task)
{
	struct od_process *process = task->process;

	/* Another thread's exec came first, and the process lives on. */
	if (!(READ_ONCE(current->signal->flags) & SIGNAL_GROUP_EXIT)) {
		atomic_set(&process->ending, 0);
		return;
	}
	wait_event_timeout(task->recording->turns, atomic_read(&process->logging) == 1,
			   SIBLING_PATIENCE);
	od_log(task, &task->draft, od_now());
}

void overdub_exit(void)
{
	struct od_task *task = current->overdub;

	task->exiting = true;
	od_crew_end(task);
	if (task->ends_process)
		log_end(task);
	task->ended = true;
	if (atomic_dec_return(&task->process->logging))
		wake_up_all(&task->recording->turns);
}

void overdub_mm_released(void)
{
	struct od_task *task = current->overdub;

	if (task->exiting)
		od_task_leave(task);
	else
		od_crew_detach(task);
}
