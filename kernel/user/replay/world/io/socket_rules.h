/* SPDX-License-Identifier: MIT */
/* Which calls Linux allows on a socket, in each of its states. */
#ifndef OD_REPLAY_IO_SOCKET_RULES_H
#define OD_REPLAY_IO_SOCKET_RULES_H

#include "kernel/user/replay/base/world.h"

/* The errno with which Linux would refuse the current call on the socket, or 0. */
long od_socket_refusal(struct od_task *task, struct od_object *object);

#endif
