/* SPDX-License-Identifier: MIT */
/*
 * Whose turn it is on each resource: the lowest serial that is in the log and not yet taken.
 * A serial that the log lacks is never waited for.
 */
#ifndef OD_TURNS_H
#define OD_TURNS_H

#include "logfmt/log.h"

struct od_turns {
	struct od_serials *left; /* a copy of the log's, from which taken serials are cleared */
	struct od_map first; /* (resource, 0) to 1 + the index of its first block with any left */
};

/* Returns 0 or -ENOMEM. Call od_turns_free() whatever the result. */
int od_turns_init(struct od_turns *turns, const struct od_log *log);
void od_turns_free(struct od_turns *turns);

/* The order of @event that is not yet due, or NULL if all are. */
const struct od_order *od_turns_obstacle(const struct od_turns *turns,
					 const struct od_event *event);

/* Takes a serial, due or not. Returns the one that is due afterwards, or 0 if none is left. */
__u64 od_turns_take(struct od_turns *turns, const struct od_order *order);

#endif
