/* SPDX-License-Identifier: MIT */
/* A replay with changes: events are matched by meaning, and the rest are added or deleted. */
#ifndef OD_REPLAY_MODES_MUTATED_MUTATED_H
#define OD_REPLAY_MODES_MUTATED_MUTATED_H

#include "kernel/user/sys.h"

void od_enter_mutated_mode(void);

#endif
