/* SPDX-License-Identifier: MIT */
/* Passes control between tasks: on stacks within a process, and by a run token between processes.
 */
#ifndef OD_REPLAY_SCHED_COROUTINE_H
#define OD_REPLAY_SCHED_COROUTINE_H

#include "kernel/user/replay/base/world.h"

/* How much processor time passes between two looks at code that runs long. */
#define OD_TICK (10 * OD_MILLISECOND)

/* Sets up a real process. */
void od_space_enter(void);
void od_set_fs_base(__u64 base);
void od_reset_scratch(void);
/* Gives @task a coroutine in this process, which will start in @begin. */
void od_coroutine_start(struct od_task *task, const struct od_registers *regs, void (*begin)(void));
/* Gives the run token to @next, of another process, or with NULL to whoever takes it. */
void od_hand_over(struct od_task *next);
/* Waits until the run token has been given to nobody, and takes it. */
void od_take_run_token(void);
/* Has the process of @space, which waits for the run token, call @errand. Does not wait for that.
 */
void od_send_errand(struct od_space *space, void (*errand)(void));
/* This address space now maps, or after an exec no longer does, what another task can change. */
void od_set_entangled(bool entangled);
bool od_is_own_space(const struct od_space *space);
/* The registers of a task of this process. */
void od_task_state(const struct od_task *task, struct od_registers *regs, struct od_fpu *fpu);
/*
 * Forks. In the new process, which returns true once @task is to run, the calling coroutine is
 * @task's, and the only one.
 */
bool od_space_fork(struct od_task *task);
/* Moves the running task to a copy of this process. Returns in the copy. */
void od_space_move(struct od_task *task);
void od_coroutine_end(struct od_task *task);
/*
 * Runs @next, or with NULL leaves the run token to the tasks that are away. Returns when the
 * calling task is run again; never, if that has ended or moved.
 */
void od_switch_to(struct od_task *next);

#endif
