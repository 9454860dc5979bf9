/* SPDX-License-Identifier: MIT */
/*
 * Going on for real once the log has ended.
 *
 * The world stays as it is: tasks take turns, and pipes, futexes and epoll sets are emulated. What
 * changes is its edge. Sockets are backed by the host's, time and chance are real, and the
 * scheduler sleeps in the kernel when every task waits.
 *
 * Invariant: nothing of the host's reaches the sandbox before the explorer answers OD_END_PAUSED.
 */
#ifndef OD_REPLAY_MODES_LIVE_LIVE_H
#define OD_REPLAY_MODES_LIVE_LIVE_H

#include "kernel/user/sys.h"

/* Lets a changed replay go on when its log ends. */
void od_allow_going_live(void);

#endif
