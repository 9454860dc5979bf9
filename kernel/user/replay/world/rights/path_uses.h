/* SPDX-License-Identifier: MIT */
/* What a call does with the files that it names, in the terms that permissions are given in. */
#ifndef OD_REPLAY_RIGHTS_PATH_USES_H
#define OD_REPLAY_RIGHTS_PATH_USES_H

#include "kernel/user/replay/world/rights/rights.h"

/* Returns how many there are. */
int od_path_uses(struct od_task *task, struct od_use uses[2]);
/*
 * Follows the path as the kernel does, and sets @use->node. Returns the first errno that @enter,
 * which may be NULL, gives for a directory on the way.
 */
long od_walk(const struct od_task *task, struct od_use *use,
	     long (*enter)(struct od_trial *trial, struct od_node *directory),
	     struct od_trial *trial);

#endif
