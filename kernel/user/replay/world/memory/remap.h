/* SPDX-License-Identifier: MIT */
/*
 * mremap. Its source must be one mapping to the kernel, and neighbours that the recorded kernel had
 * merged may be apart here: they come from other descriptors, and have other flags.
 */
#ifndef OD_REPLAY_MEMORY_REMAP_H
#define OD_REPLAY_MEMORY_REMAP_H

#include "kernel/user/replay/base/world.h"

long od_remap(struct od_task *task);

#endif
