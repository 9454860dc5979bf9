/* SPDX-License-Identifier: MIT */
/* Which of the processor's features a recorded program is told of. */
#ifndef OD_DRAIN_LEVELS_H
#define OD_DRAIN_LEVELS_H

#include <stdbool.h>

#include "logfmt/format.h"

/* Each offers all that those before it do. */
enum cpu_level {
	CPU_V1,
	CPU_V2,
	CPU_V3,
	CPU_V4,
	CPU_COMMON, /* what both AMD and Intel build */
	CPU_NATIVE,
};

/* Returns false unless @name is one of --cpu's values. */
bool levels_find(const char *name, enum cpu_level *level);

/* Clears what is beyond @level, and what no recording can hold, in an answer of cpuid. */
void levels_hide(struct od_cpuid *row, enum cpu_level level);

#endif
