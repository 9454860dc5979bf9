/* SPDX-License-Identifier: MIT */
/* Describes this machine, and the process that is about to be recorded. */
#ifndef OD_DRAIN_FACTS_H
#define OD_DRAIN_FACTS_H

#include <stdbool.h>
#include <sys/types.h>

#include "kernel/user/drain/levels.h"

/* @child was just forked, so all else about it is as in the drain. */
void facts_gather(struct od_facts *facts, pid_t child, enum od_recorder recorder);

/* Takes the ids and limits of the process @facts->pid, whose @status is from /proc. */
void facts_describe_process(struct od_facts *facts, const char *status);

/*
 * Fills in @xcr0 and the cpuid table, once @flags are set. The table describes this processor up to
 * @level, without the features whose results cannot be replayed. @xcr0 has all its register state
 * up to AVX-512's, since a program may use what it was not told of.
 */
void facts_describe_processor(struct od_facts *facts, enum cpu_level level);

/* The kernel recorder hides nothing where cpuid cannot trap: its table is the processor's own. */
bool facts_can_hide(enum od_recorder recorder);

/* Whether the table offers an instruction whose result no recorder sees. */
bool facts_offer_hidden_features(const struct od_facts *facts);

#endif
