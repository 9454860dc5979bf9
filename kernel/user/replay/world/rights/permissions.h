/* SPDX-License-Identifier: MIT */
/* The kernel's rules for modes, owners and access control lists: see path_resolution(7). */
#ifndef OD_REPLAY_RIGHTS_PERMISSIONS_H
#define OD_REPLAY_RIGHTS_PERMISSIONS_H

#include "kernel/user/replay/world/rights/rights.h"

/* The errno that the files' modes and owners give the current call, or 0. */
long od_try_paths(struct od_trial *trial);

#endif
