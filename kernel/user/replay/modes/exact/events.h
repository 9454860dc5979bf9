/* SPDX-License-Identifier: MIT */
/* What the recorded program's events come to. */
#ifndef OD_REPLAY_MODES_EXACT_EVENTS_H
#define OD_REPLAY_MODES_EXACT_EVENTS_H

#include "kernel/user/replay/base/world.h"

extern const struct od_events od_exact_events;

#endif
