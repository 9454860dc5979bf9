/* SPDX-License-Identifier: MIT */
/* The calls that Linux would refuse, whatever the recorded program got. */
#ifndef OD_REPLAY_SYSCALLS_REFUSALS_H
#define OD_REPLAY_SYSCALLS_REFUSALS_H

#include "kernel/user/replay/base/world.h"

/* The errno with which Linux would refuse a changed program's current call, or 0. */
long od_refusal(struct od_task *task);

#endif
