/* SPDX-License-Identifier: MIT */
/* Forced stops of a changed program. */
#ifndef OD_REPLAY_MODES_MUTATED_STOPS_H
#define OD_REPLAY_MODES_MUTATED_STOPS_H

#include "kernel/user/replay/base/world.h"

/* How long @task may compute before it is stopped. */
__u64 od_stop_patience(const struct od_task *task);
void od_stop_anew(struct od_task *task);

#endif
