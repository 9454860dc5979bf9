/* SPDX-License-Identifier: MIT */
/* Sends each read and write to the code for its kind of object. */
#ifndef OD_REPLAY_SYSCALLS_IO_H
#define OD_REPLAY_SYSCALLS_IO_H

#include "kernel/user/replay/base/world.h"

void od_replay_read(struct od_task *task);
/* Returns true if the object's kind has carried out the current call, a query or a setting. */
bool od_control_object(struct od_task *task);
void od_send_sigpipe(struct od_task *task);
void od_replay_write(struct od_task *task);
void od_replay_transfer(struct od_task *task);

#endif
