/* SPDX-License-Identifier: MIT */
/* The eventfds of a changed program. */
#ifndef OD_REPLAY_IO_EVENTFDS_H
#define OD_REPLAY_IO_EVENTFDS_H

#include "kernel/user/replay/base/world.h"

/* The current call has made @object. */
void od_begin_eventfd(const struct od_task *task, struct od_object *object);

#endif
