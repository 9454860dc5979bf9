/* SPDX-License-Identifier: MIT */
/* Holds a changed program to its limits on descriptors, file sizes and processes. */
#ifndef OD_REPLAY_RIGHTS_LIMITS_H
#define OD_REPLAY_RIGHTS_LIMITS_H

#include "kernel/user/replay/base/world.h"

/* The errno that the process's limits give the current call, or 0. It may shorten a write. */
long od_try_limits(struct od_task *task);

#endif
