/* SPDX-License-Identifier: MIT */
/* accept and accept4. */
#ifndef OD_REPLAY_SYSCALLS_ACCEPT_H
#define OD_REPLAY_SYSCALLS_ACCEPT_H

#include "kernel/user/replay/base/world.h"

void od_replay_accept(struct od_task *task);
/* Gives the current call's result a descriptor: @preferred, if that is free. */
void od_install_accepted(struct od_task *task, struct od_object *connection, int preferred);

#endif
