/* SPDX-License-Identifier: MIT */
/* The calls that need a capability. */
#ifndef OD_REPLAY_RIGHTS_PRIVILEGES_H
#define OD_REPLAY_RIGHTS_PRIVILEGES_H

#include "kernel/user/replay/world/rights/rights.h"

/* Returns 0 or -EPERM. */
long od_require(struct od_trial *trial, int capability);
/* The TCP or UDP port that the current call binds or connects to, or -1. */
int od_port_of(const struct od_call *call);
/* The errno that the current call gets for want of a capability, or 0. */
long od_try_privileges(struct od_trial *trial);

#endif
