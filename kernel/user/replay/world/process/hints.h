/* SPDX-License-Identifier: MIT */
/* Tells the calls that set something of no consequence from those that the replay cannot follow. */
#ifndef OD_REPLAY_PROCESS_HINTS_H
#define OD_REPLAY_PROCESS_HINTS_H

#include "kernel/user/sys.h"

/* It changes how fast the task runs or what it is called, and nothing of what it does. */
bool od_is_task_hint(const struct od_call *call);
/* It changes only when a file's bytes move between memory and the disk. */
bool od_is_cache_hint(const struct od_call *call);
/* Whether an OD_SETTING does something that matters, and that the replay does not model. */
bool od_is_unmodelled(const struct od_call *call);
bool od_reads_registers(const struct od_call *call);
/* Whether @call is a ptrace of that kind, which changes nothing. */
bool od_only_looks(const struct od_call *call);

#endif
