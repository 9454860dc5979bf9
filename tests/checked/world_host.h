/* SPDX-License-Identifier: MIT */
/* Runs the replayer's world in an ordinary process, with no explorer and no program. */
#ifndef OD_TESTS_WORLD_HOST_H
#define OD_TESTS_WORLD_HOST_H

#include "kernel/user/replay/base/world.h"

/* Starts a changed replay whose plan holds only an exit, and returns its running task. */
struct od_task *start_world(void);
/* That task makes a call, which is added, and must not wait. */
long world_call(long number, const __u64 *args);

#endif
