/* SPDX-License-Identifier: MIT */
/*
 * Calls that set something. A matched one gets its recorded result. For an added or changed one, a
 * hint is tried on the real kernel, and anything else counts among the effects: see effects.h.
 */
#ifndef OD_REPLAY_SYSCALLS_SETTINGS_H
#define OD_REPLAY_SYSCALLS_SETTINGS_H

#include "kernel/user/replay/base/world.h"

void od_replay_setting(struct od_task *task);
/* Returns the errno that the real kernel has for the current call, or 0. */
long od_try_hint(struct od_task *task);

#endif
