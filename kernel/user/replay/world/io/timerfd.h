/* SPDX-License-Identifier: MIT */
/* Timers that are read through a descriptor. */
#ifndef OD_REPLAY_IO_TIMERFD_H
#define OD_REPLAY_IO_TIMERFD_H

#include "kernel/user/replay/base/world.h"

struct od_timer;

void od_begin_timerfd(struct od_object *object, int clock);
/* NULL if @object is NULL or no timerfd of the replay's making. */
struct od_timer *od_timer_of(const struct od_object *object);
/* Its timer has been set: by the call at @step if that was as recorded, and else @step is NULL. */
void od_restart_timerfd(struct od_object *object, const struct od_step *step);

#endif
