/* SPDX-License-Identifier: MIT */
/* Describes this machine, and the process that is about to be recorded. */
#ifndef OD_DRAIN_FACTS_H
#define OD_DRAIN_FACTS_H

#include <sys/types.h>

#include "logfmt/format.h"

/* @child was just forked, so all else about it is as in the drain. */
void facts_gather(struct od_facts *facts, pid_t child);

/*
 * Fills in @xcr0 and the cpuid table. They describe this processor without the features whose
 * results cannot be replayed, and without any register state beyond AVX-512's.
 */
void facts_describe_processor(struct od_facts *facts);

#endif
