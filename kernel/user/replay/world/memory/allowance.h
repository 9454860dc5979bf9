/* SPDX-License-Identifier: MIT */
/* Refuses an added request for memory where Linux would. Replay itself reserves none. */
#ifndef OD_REPLAY_MEMORY_ALLOWANCE_H
#define OD_REPLAY_MEMORY_ALLOWANCE_H

#include "kernel/user/maps.h"
#include "kernel/user/replay/base/world.h"

/* Whether it counts against RLIMIT_DATA. */
static inline bool od_is_data(const struct od_mapping *mapping)
{
	return mapping->protection & PROT_WRITE && mapping->kind != OD_MAPPING_SHARED;
}

/* Whether an added call gets @size more bytes of such a mapping. @reserves: memory must back it. */
bool od_may_add(const struct od_task *task, const struct od_mapping *like, __u64 size,
		bool reserves);

#endif
