/* SPDX-License-Identifier: MIT */
/* What a changed program's events come to, in every mode that runs one. */
#ifndef OD_REPLAY_MODES_MUTATED_EVENTS_H
#define OD_REPLAY_MODES_MUTATED_EVENTS_H

#include "kernel/user/replay/base/world.h"

extern const struct od_events od_changed_events;

#endif
