/* SPDX-License-Identifier: MIT */
/*
 * Stopping and continuing, under a change.
 *
 * A process that the change stops finishes the calls that it is in, and runs no code of its own.
 */
#ifndef OD_REPLAY_PROCESS_JOBS_H
#define OD_REPLAY_PROCESS_JOBS_H

#include "kernel/user/replay/base/world.h"

#define OD_STOPPED_BY(signal) ((signal) << 8 | 0x7f)
#define OD_CONTINUED 0xffff

void od_stop_process(struct od_process *process, int signal, bool as_recorded);
void od_continue_process(struct od_process *process, bool as_recorded);
/* Returns once the task's process is no longer stopped. */
void od_stay_stopped(struct od_task *task);
/* What SIGCHLD and waitid say of a child with this wait @status. */
siginfo_t od_child_info(const struct od_process *child, int status);

#endif
