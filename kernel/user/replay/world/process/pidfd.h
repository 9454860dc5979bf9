/* SPDX-License-Identifier: MIT */
/* Descriptors that name a process, and are ready once it has ended. */
#ifndef OD_REPLAY_PROCESS_PIDFD_H
#define OD_REPLAY_PROCESS_PIDFD_H

#include "kernel/user/replay/base/world.h"

/* The errno for a descriptor of @pid with these @flags, or 0. */
long od_refuse_pidfd(int pid, __u32 flags);
void od_begin_pidfd(struct od_task *task, struct od_object *object, __u32 pid);
void od_wake_pidfds(struct od_process *ended);

#endif
