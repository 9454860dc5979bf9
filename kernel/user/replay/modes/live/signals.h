/* SPDX-License-Identifier: MIT */
/* The signals that a live program's user sends it. */
#ifndef OD_REPLAY_MODES_LIVE_SIGNALS_H
#define OD_REPLAY_MODES_LIVE_SIGNALS_H

#include "kernel/user/sys.h"

/* Passes on a signal that the explorer got. */
void od_take_outside_signal(int fd);

#endif
