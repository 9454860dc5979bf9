/* SPDX-License-Identifier: MIT */
/* Decides, between matching a call and carrying it out, whether Linux would refuse it. */
#ifndef OD_REPLAY_RIGHTS_CONFINEMENT_H
#define OD_REPLAY_RIGHTS_CONFINEMENT_H

#include "kernel/user/replay/base/world.h"

void od_confine_first(struct od_task *task);
void od_confine_child(const struct od_task *parent, struct od_task *child, __u64 clone_flags);
void od_confine_exec(struct od_task *task);
/* After matching. Returns true if it has answered the call, which is then not carried out. */
bool od_confine_call(struct od_task *task);
/* After a call that was carried out. */
void od_note_confinement(struct od_task *task);
/* @step, which succeeded, was deleted. */
void od_miss_confinement(struct od_task *task, const struct od_step *step);

#endif
