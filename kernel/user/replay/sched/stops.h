/* SPDX-License-Identifier: MIT */
/* An exact replay skips to the state that a forced stop logged. */
#ifndef OD_REPLAY_SCHED_STOPS_H
#define OD_REPLAY_SCHED_STOPS_H

#include "kernel/abi/place.h"
#include "kernel/user/replay/base/world.h"

void od_forget_stops(void);
/* What page @index of an OD_ITEM_PAGES holds, or NULL. The stops before it must be restored. */
const void *od_stopped_page(const struct od_item *item, __u64 index);
/* The event with the registers, if the task's next steps are a stop. */
const struct od_step *od_stop_ahead(const struct od_task *task);
/* The most ticks that the code from now up to that event can have had. */
__u64 od_ticks_before(const struct od_step *stop);
/* The control block's list. */
struct od_place_of_stop *od_places(void);
/* The place of the stop that begins with @step, or NULL. */
const struct od_place_of_stop *od_place_of(const struct od_step *step);
/* Whether @step begins a stop that has a place, and the changed @task has yet to run that far. */
bool od_is_short_of(const struct od_task *task, const struct od_step *step);
/* Takes the next step if it is part of a forced stop, and restores what it holds. */
bool od_restore_stop(struct od_task *task);

/* Takes an OD_ITEM_REGISTERS. */
void od_restore_registers(const struct od_item *item);

#endif
