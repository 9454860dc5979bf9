/* SPDX-License-Identifier: MIT */
/* Describes this machine, and the process that is about to be recorded. */
#ifndef OD_DRAIN_FACTS_H
#define OD_DRAIN_FACTS_H

#include <stdbool.h>
#include <sys/types.h>

#include "logfmt/format.h"

/* @child was just forked, so all else about it is as in the drain. */
void facts_gather(struct od_facts *facts, pid_t child, enum od_recorder recorder);

/* Takes the ids and limits of the process @facts->pid, whose @status is from /proc. */
void facts_describe_process(struct od_facts *facts, const char *status);

/*
 * Fills in @xcr0 and the cpuid table. They describe this processor without the features whose
 * results cannot be replayed, and without any register state beyond AVX-512's. But the kernel
 * recorder can only hide them where cpuid traps, so elsewhere its table is the processor's own.
 */
void facts_describe_processor(struct od_facts *facts);

/* Whether the table offers an instruction whose result no recorder sees. */
bool facts_offer_hidden_features(const struct od_facts *facts);

#endif
