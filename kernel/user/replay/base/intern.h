/* SPDX-License-Identifier: MIT */
/* Keeps equal values once. A server may confine itself in the same way for each connection. */
#ifndef OD_REPLAY_BASE_INTERN_H
#define OD_REPLAY_BASE_INTERN_H

#include "kernel/user/sys.h"

/* Returns the one copy of these bytes, which lasts. */
const void *od_intern(const void *bytes, __u64 size);

#endif
