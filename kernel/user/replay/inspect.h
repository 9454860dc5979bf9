/* SPDX-License-Identifier: MIT */
/* What the replayer's modules offer to checkpoints and to kernel/user/debug. */
#ifndef OD_REPLAY_INSPECT_H
#define OD_REPLAY_INSPECT_H

#include "kernel/user/replay/world.h"

/* arena.c: the file behind it. */
extern int od_arena_fd;
/* Zeroed, shared memory that no checkpoint takes back. Only before the first fork. */
void *od_session_memory(__u64 size);

/* start.c: waits to be killed or halted, once the replay has ended. */
void od_linger(void) __attribute__((noreturn));

/* coroutine.c */
/* Has the process of @space, which waits for the baton, call @errand. Does not wait for that. */
void od_send_errand(struct od_space *space, void (*errand)(void));
bool od_is_own_space(const struct od_space *space);
/* The registers of a task of this process. */
void od_task_state(const struct od_task *task, struct od_registers *regs, struct od_fpu *fpu);

/* ownership.c: the page that is guarded against reads, or 0. */
__u64 od_hidden_page(void);

/* stops.c */
/* Whether @step is part of a forced stop. */
bool od_is_stop(const struct od_step *step);
/* What page @index of an OD_ITEM_PAGES holds, or NULL. The stops before it must be restored. */
const void *od_stopped_page(const struct od_item *item, __u64 index);

#endif
