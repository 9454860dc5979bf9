/* SPDX-License-Identifier: MIT */
/*
 * What the explorer and a steady replay tell each other. There the explorer plays all of the
 * program's peers.
 *
 * The two take turns. When no task can run, the replayer sends what the program has done, in
 * OD_MSG_TRAFFIC messages. The explorer then sends packets of orders. In both directions, a turn
 * ends with an OD_TRAFFIC_TIME.
 */
#ifndef OD_TRAFFIC_H
#define OD_TRAFFIC_H

#include <linux/types.h>

/* The most bytes in a packet. */
#define OD_TRAFFIC_PACKET 65520

enum od_traffic_kind {
	/* Bytes on @connection: one datagram, or any piece of a stream. */
	OD_TRAFFIC_BYTES = 1,
	/* The sender will send no more on @connection. */
	OD_TRAFFIC_SHUTDOWN,
	/* From the explorer: it closes @connection. From the replayer: nobody listened for it. */
	OD_TRAFFIC_CLOSE,
	/*
	 * @connection is made, and is like the plan's object @value. From the explorer: a client
	 * calls. From the replayer: the program has connected to that object's address.
	 */
	OD_TRAFFIC_CALL,
	/*
	 * The signal from outside that came at the position @connection, at the time @value. The
	 * replayer lists them in its first turn, and the explorer sends each back when it is due.
	 */
	OD_TRAFFIC_SIGNAL,
	/* The input at the position @value comes. That and @connection seed randomness anew. */
	OD_TRAFFIC_SEED,
	/* The replay is over. */
	OD_TRAFFIC_END,
	/*
	 * From the replayer: the time is @value, and with a @connection of 1, no task is left.
	 * From the explorer: run until there is something to tell, but not past the time @value.
	 * Its @connection is then an od_pace.
	 */
	OD_TRAFFIC_TIME,
	/*
	 * From the replayer, in each turn: with no input and no OD_PACE_AWAITED, no task runs
	 * before the time @value. From the explorer, as its first order: the clock moves to @value,
	 * which is before that. This spares both a turn.
	 */
	OD_TRAFFIC_IDLE,
};

enum od_pace {
	OD_PACE_AWAITED = 1, /* somebody waits for the program */
	OD_PACE_TICKING = 2, /* the first reads of the clock after an input move it */
};

/* Followed by @size bytes, with no padding. */
struct od_traffic {
	__u16 kind;
	__u16 size;
	__u32 connection; /* odd ones are the clients' */
	__u64 value;
};

#endif
