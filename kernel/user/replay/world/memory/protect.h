/* SPDX-License-Identifier: MIT */
/*
 * mprotect and madvise. Linux works through the range one mapping at a time, and undoes nothing if
 * one of them fails. So a call that failed is carried out as far as it got.
 */
#ifndef OD_REPLAY_MEMORY_PROTECT_H
#define OD_REPLAY_MEMORY_PROTECT_H

#include "kernel/user/replay/base/world.h"

/* These may do part of their work, and then fail. */
long od_protect(struct od_task *task);
long od_advise(struct od_task *task);

#endif
