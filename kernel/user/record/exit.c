// SPDX-License-Identifier: MIT
/* The end of a thread or a process. */
#include "kernel/user/record/turns.h"

#define WRITER_PATIENCE 100
#define WRITER_NAP (200 * OD_MICROSECOND)

static void wake(__u64 address)
{
	od_futex_wake((__u32 *)address, 1);
}

static void log_last(struct od_task *task)
{
	od_log(task, &task->draft, od_now());
	od_publish(task);
	if (task->ring.channel)
		od_channel_close(task->ring.channel);
	task->ring.channel = NULL;
}

static bool has_writers(void)
{
	for (const struct od_task *task = od_tasks; task; task = task->next)
		if (task != od_task() && od_load(&task->alive) && od_load(&task->away_writing))
			return true;
	return false;
}

/* The outside may have seen another thread's write, so the log should not end without it. */
static void await_writers(void)
{
	struct timespec nap = od_timespec(WRITER_NAP);

	for (int i = 0; i < WRITER_PATIENCE && has_writers(); i++)
		od_sys(nanosleep, &nap);
}

void od_end_process(struct od_task *task)
{
	od_hold_engine(task);
	if (!task->process->borrows_memory) {
		od_store(&od_space.ending, true);
		await_writers();
	}
	for (struct od_task *other = od_tasks; other; other = other->next)
		if (other->alive && other->process == task->process)
			od_abandon_locks(&other->exit_cleanup, other->tid, wake);
	if (od_facts->flags & OD_FACTS_ATTACHED && task->process->pid == od_facts->pid &&
	    od_recording())
		od_tell(OD_ASK_EXITED,
			task->draft.event.kind == OD_EVENT_SIGNAL ? -task->draft.event.number
								  : (__u8)task->call.args[0],
			"");
	log_last(task);
	od_leave_for_good(task);
}

/* Only the kernel may give a signal for another thread a code of its own. */
static void pass_on(const struct od_process *process, siginfo_t info)
{
	info.si_code = od_min(info.si_code, SI_QUEUE);
	od_sys(rt_sigqueueinfo, process->pid, info.si_signo, &info);
}

void od_record_exit(struct od_task *task)
{
	od_block(~OD_RESERVED_SIGNALS);
	/* A signal that came just now may have been meant for the whole process. */
	if (task->inbox.full && task->inbox.signal.si_code != SI_TKILL)
		pass_on(task->process, task->inbox.signal);
	if (task->call.number == __NR_exit_group || !--task->process->threads) {
		od_end_process(task);
	} else {
		if (task->inbox.timer)
			od_sys(timer_delete, task->inbox.timer - 1);
		od_abandon_locks(&task->exit_cleanup, task->tid, wake);
		od_clear_tid(&task->exit_cleanup, wake);
		task->exit_cleanup = (struct od_exit_cleanup){ 0 };
		od_sys(set_robust_list, NULL, sizeof(struct robust_list_head));
		log_last(task);
		od_leave(task);
	}
	od_syscall(task->call.number, task->call.args);
}
