/* SPDX-License-Identifier: MIT */
/*
 * What one call sets of a task and another tells: its name, priorities, processors and the like.
 *
 * A trait is known once a call has set or told it. A matched call that asks gets its recorded
 * answer until the trait has been set otherwise than recorded. Only a changed replay keeps them.
 */
#ifndef OD_REPLAY_SYSCALLS_TRAITS_H
#define OD_REPLAY_SYSCALLS_TRAITS_H

#include "kernel/user/replay/base/world.h"

/* These two return false if the current call is not of their kind. */
bool od_tell_trait(struct od_task *task);
bool od_set_trait(struct od_task *task);
/* @step, a setting, was deleted. */
void od_miss_trait(struct od_task *task, const struct od_step *step);
/* The current call, a hint that has no trait, has succeeded otherwise than recorded. */
void od_depart_in_hints(struct od_task *task);
/* The last component of @path. */
const char *od_program_name(const char *path);
/* The task now runs the program at @path. */
void od_reset_traits(struct od_task *task, const char *path);
/* @child is a thread of @parent's process, or has a fresh copy of that process. */
void od_inherit_properties(const struct od_task *parent, struct od_task *child);

#endif
