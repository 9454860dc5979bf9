/* SPDX-License-Identifier: MIT */
/*
 * A replay that follows no recorded order, and in which nothing happens by chance.
 *
 * Every call is an added one. The explorer plays the peers, the clock moves only while every task
 * waits, and randomness starts afresh at each input. So two programs that do the same for a
 * request see the same time and the same random bytes, whatever else they do.
 */
#ifndef OD_REPLAY_MODES_STEADY_STEADY_H
#define OD_REPLAY_MODES_STEADY_STEADY_H

void od_enter_steady_mode(void);

#endif
