/* SPDX-License-Identifier: MIT */
/* Refuses an added request for memory where Linux would. Replay itself reserves none. */
#ifndef OD_REPLAY_MEMORY_ALLOWANCE_H
#define OD_REPLAY_MEMORY_ALLOWANCE_H

#include "kernel/user/maps.h"
#include "kernel/user/replay/base/world.h"

/* Whether an added call gets @size more bytes of such a mapping. @reserves: memory must back it. */
bool od_may_add(const struct od_task *task, const struct od_mapping *like, __u64 size,
		bool reserves);

#endif
