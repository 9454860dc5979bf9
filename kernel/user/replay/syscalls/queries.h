/* SPDX-License-Identifier: MIT */
/*
 * Calls that change nothing which replay models. An added one gets the answer that the recording
 * has for its like, and failing that, a plausible one.
 */
#ifndef OD_REPLAY_SYSCALLS_QUERIES_H
#define OD_REPLAY_SYSCALLS_QUERIES_H

#include "kernel/user/replay/base/world.h"

/* Each carries out the call in @task->call, which matched @task->step or was added. */
void od_replay_query(struct od_task *task);

#endif
