// SPDX-License-Identifier: MIT
#include <linux/sched.h>
#include <signal.h>

#include "explorer/plan/planner/state.h"

static struct process *process_of(struct od_planner *planner, __u32 task)
{
	return &planner->processes[planner->log->tasks[task].process];
}

static void follow_clone(struct od_planner *planner)
{
	const struct od_item *pidfd = od_find_item(planner->call.event, OD_ITEM_DESCRIPTOR, 0);

	od_for_each_item(item, planner->call.event) {
		const struct od_child *child = od_item_data(item);

		if (item->type != OD_ITEM_CHILD)
			continue;
		process_of(planner, child->task)->threads++;
		if (planner->log->tasks[child->task].event_count)
			task_files_inherit(planner, &planner->task_files[child->task],
					   planner->call.task_files, child->clone_flags);
		/* Only a saved replay has one. */
		if (child->clone_flags & CLONE_PIDFD && pidfd)
			install_new(planner, od_item_data(pidfd));
	}
}

/* A new mount or user namespace brings a private working directory with it. */
static __u64 unshared_by(__u64 flags)
{
	return flags & (CLONE_NEWNS | CLONE_NEWUSER) ? flags | CLONE_FS : flags;
}

static bool sends_sigkill(const struct call *call)
{
	return od_is_call(call->event, __NR_kill) && !call->event->result &&
	       call->args[1] == SIGKILL;
}

void follow_task(struct od_planner *planner, __u32 task)
{
	struct call *call = &planner->call;
	const struct od_event *event = call->event;
	struct process *process = process_of(planner, task);
	__u32 reaped = od_reported_end(event);

	follow_clone(planner);
	if (od_is_exec(event)) {
		process->threads = 1;
		task_files_unshare(planner, call->task_files, CLONE_FILES);
		fd_close_for_exec(planner);
	}
	if (od_is_call(event, __NR_unshare) && !event->result)
		task_files_unshare(planner, call->task_files, unshared_by(call->args[0]));
	if (od_is_fatal(event) || (od_is_call(event, __NR_exit) && !--process->threads))
		process->ended = true;
	if (sends_sigkill(call))
		planner->processes[od_merge_process(planner->merge, call->args[0])].shot = true;
	if (reaped)
		planner->processes[od_merge_process(planner->merge, reaped)].reaped = true;
	if (event->kind == OD_EVENT_SIGNAL &&
	    od_merge_process(planner->merge, od_signal_origin(event)))
		call->step.flags |= OD_STEP_INSIDE;
}

/* Where the log is truncated, a process that nobody saw end may only have outlived it. */
static bool was_killed(struct od_planner *planner, __u32 task)
{
	const struct process *process = process_of(planner, task);
	const struct od_log *log = planner->log;

	return log->tasks[task].process && !process->ended && (!log->truncated || process->reaped);
}

void tasks_write(struct od_planner *planner)
{
	const struct od_log *log = planner->log;

	planner->header.tasks = (struct od_section){ planner->plan.size, log->task_count };
	for (size_t number = 0; number < log->task_count; number++) {
		const struct od_task *known = &log->tasks[number];
		struct od_plan_task *task = &planner->tasks[number];

		task->step_count = known->event_count;
		task->parent = known->parent;
		task->pid = known->pid;
		task->tid = known->tid;
		task->ends = known->ends;
		task->killed = was_killed(planner, number);
		task->shot = task->killed && process_of(planner, number)->shot;
		if (task->tid > planner->header.last_pid)
			planner->header.last_pid = task->tid;
		spool_append(&planner->plan, task, sizeof(*task));
	}
}
