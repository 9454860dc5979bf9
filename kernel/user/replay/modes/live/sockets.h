/* SPDX-License-Identifier: MIT */
/* Gets sockets from the host. */
#ifndef OD_REPLAY_MODES_LIVE_SOCKETS_H
#define OD_REPLAY_MODES_LIVE_SOCKETS_H

#include "kernel/user/replay/base/world.h"

void od_note_socket(struct od_task *task);
/* Opens the host's counterpart of a recorded socket, unless that was a connection. */
void od_revive_socket(struct od_object *socket);
void od_host_socket(struct od_task *task);
void od_host_address(struct od_task *task);

#endif
