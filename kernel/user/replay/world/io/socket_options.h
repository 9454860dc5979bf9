/* SPDX-License-Identifier: MIT */
/* setsockopt and getsockopt, in a changed program. */
#ifndef OD_REPLAY_IO_SOCKET_OPTIONS_H
#define OD_REPLAY_IO_SOCKET_OPTIONS_H

#include "kernel/user/replay/base/world.h"

/* Whether the setsockopt @call changes what peers or the program see, in a way not modelled. */
bool od_is_telling_option(const struct od_call *call);
void od_set_option(struct od_task *task);
void od_get_option(struct od_task *task);

#endif
