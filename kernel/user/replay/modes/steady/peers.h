/* SPDX-License-Identifier: MIT */
/* The far ends of the program's connections, which the explorer works: see abi/traffic.h. */
#ifndef OD_REPLAY_MODES_STEADY_PEERS_H
#define OD_REPLAY_MODES_STEADY_PEERS_H

#include "kernel/user/replay/base/world.h"

struct od_orders {
	__u64 until; /* the time at which the explorer wants its next turn */
	__u32 pace; /* od_pace */
	bool input; /* the program has been sent something */
};

/* Carries out a connect, if the explorer plays that peer. */
bool od_call_upstream(struct od_task *task);
/* The program has sent something to @end, or has shut its connection down. */
void od_note_far_end(struct od_object *end);
/* Whether there is something to tell. */
bool od_has_traffic(void);
/*
 * Tells the explorer, and carries out its orders. These may end the replay. If every task waits,
 * @deadline is the first timeout, and otherwise 0.
 */
struct od_orders od_confer(__u64 deadline);

#endif
