/* SPDX-License-Identifier: MIT */
/* The first and the last steps of every recording. */
#ifndef OD_DRAIN_RECORDING_H
#define OD_DRAIN_RECORDING_H

#include "kernel/user/drain/options.h"
#include "logfmt/format.h"

/* Describes the machine and the options, for a recording of @pid. Then lifts the drain's limits. */
void recording_describe(struct od_facts *facts, const struct options *options, pid_t pid);

/* Makes the directory, once there is a session. On failure, says why and leaves none. */
bool recording_begin(const struct options *options);

/* Seals it with these od_seal_flags, and tells the user. */
void recording_end(const struct options *options, __u32 flags, int status);

#endif
