/* SPDX-License-Identifier: MIT */
/* Brings the program to rest, and lets it go on. See kernel/user/freeze.h. */
#ifndef OD_DRAIN_FREEZER_H
#define OD_DRAIN_FREEZER_H

#include "kernel/user/drain/launch.h"
#include "kernel/user/drain/requests.h"
#include "kernel/user/drain/util.h"

/*
 * Returns true once every process rests and is described, and the rings are empty. Otherwise
 * frozen_failure says why not. Tasks have @patience to come to rest. It serves requests meanwhile.
 */
bool freezer_freeze(const struct launch *launch, struct outcome *outcome, __s64 patience);

/* Follows every call of that. */
void freezer_thaw(void);

#endif
