/* SPDX-License-Identifier: MIT */
/* Each task's place among its steps. */
#ifndef OD_REPLAY_BASE_CURSOR_H
#define OD_REPLAY_BASE_CURSOR_H

#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/base/world.h"

static inline const struct od_step *od_next_step(const struct od_task *task)
{
	return od_step_at(od_world->cursors[task->number]);
}

/* Whether the step has been matched or deleted. */
static inline bool od_is_done(__u32 position)
{
	return od_world->cursors[od_step_at(position)->task] - 1 >= position;
}

/* Now and then, gives back the memory of the plan well before @position. */
void od_forget_past(__u32 position);
/* Moves past the next step of task @number, as matched. */
void od_pass_step(__u32 number);
/* Likewise, as deleted. What it would have brought in stays in the world. */
void od_delete_step(__u32 number);
/* The current call cannot have its step's answer after all: one is added, the other deleted. */
void od_unmatch(struct od_task *task);
/* False once a process that the recording shows no end for has used up its events. */
bool od_has_steps(const struct od_process *process);

#endif
