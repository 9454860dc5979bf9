/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a recorded task tells page ownership. Each of these runs on the task itself, in process
 * context with no lock held, and may sleep and log events. One that fails calls od_stop.
 */
#ifndef OD_LINUX_CREW_H
#define OD_LINUX_CREW_H

#include "task.h"

/* Why page ownership cannot work on this machine, or NULL if it can. */
const char *od_crew_obstacle(void);

/* An exec has succeeded and is logged. The task is alone in a new address space. */
void od_crew_attach(struct od_task *task);

/* The task is dying, and has not yet cleared its tid. It may be told more than once. */
void od_crew_end(struct od_task *task);

/*
 * The task leaves its address space or the recording: it has made its last store for an exit or an
 * exec, or it goes on unrecorded. Does nothing if it is not attached.
 */
void od_crew_detach(struct od_task *task);

/* On the parent, before it logs the call. @child has its memory, and has not run. */
void od_crew_fork(struct od_task *parent, struct od_task *child, struct task_struct *thread,
		  u64 clone_flags);

/* The task's code has reached a call, an rdtsc or a fault. od_crew_commit will follow. */
void od_crew_arrive(struct od_task *task);

/* The inputs of @task->call are gathered and its draft is started. It may block next. */
void od_crew_before_call(struct od_task *task);

/* Logs @task->draft at @task->time with od_log, along with any events or items of its own. */
void od_crew_commit(struct od_task *task);

/*
 * The task is on its way back to user mode: after every sync point, once its signals are
 * delivered, and whenever else TIF_NOTIFY_RESUME is set (@task->at_sync tells which). While
 * @task->signal_waits, that happens every few milliseconds, so that it can be stopped by force.
 * Returns true if it has logged such a stop, which is a sync point.
 */
bool od_crew_resume(struct od_task *task, struct pt_regs *regs);

#endif
