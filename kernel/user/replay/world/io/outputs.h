/* SPDX-License-Identifier: MIT */
/* What leaves the replay. */
#ifndef OD_REPLAY_IO_OUTPUTS_H
#define OD_REPLAY_IO_OUTPUTS_H

#include "kernel/user/replay/base/world.h"

/* Accounts for bytes that leave the replay. */
void od_emit(struct od_task *task, struct od_object *object, const char *bytes, __u64 size);

#endif
