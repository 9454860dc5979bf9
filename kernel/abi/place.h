/* SPDX-License-Identifier: MIT */
/*
 * Where a forced stop came, in terms that survive a rebuild. An exact replay finds the places, and
 * the explorer passes them on to a changed one. docs/races.md explains the method.
 */
#ifndef OD_PLACE_H
#define OD_PLACE_H

#include <linux/types.h>

#define OD_MAX_PLACES 4096

/* The counts begin at the task's event before the stop. */
struct od_place_of_stop {
	__u32 step; /* the position of the stop's first event */
	__u32 opening, shape; /* see od_code_shape */
	__u32 role; /* of the witness: a register that told this arrival from most others */
	__u64 value; /* that the witness had */
	__u64 sightings; /* arrivals at which it had that value, or 0 if there is no witness */
	__u64 arrivals; /* at code of this shape */
	__u64 ticks;
	__u64 span; /* the ticks since the first arrival */
	__u64 state; /* see od_state_at_arrival */
	__u64 remaining; /* of the elements of a string store that it cut short, or OD_NEVER */
	__s64 depth; /* by how much the stack had grown */
};

#endif
