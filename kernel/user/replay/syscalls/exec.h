/* SPDX-License-Identifier: MIT */
/* exec, carried out in place. */
#ifndef OD_REPLAY_SYSCALLS_EXEC_H
#define OD_REPLAY_SYSCALLS_EXEC_H

#include "kernel/user/replay/base/world.h"

/* Works out whether the current exec would succeed, for @task->foreseen. */
void od_prepare_exec(struct od_task *task);
void od_replay_exec(struct od_task *task);
void od_first_exec(struct od_task *task) __attribute__((noreturn));

#endif
