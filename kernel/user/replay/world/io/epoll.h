/* SPDX-License-Identifier: MIT */
/* The epoll sets of a changed program. syscalls/poll.c waits for them. */
#ifndef OD_REPLAY_IO_EPOLL_H
#define OD_REPLAY_IO_EPOLL_H

#include "kernel/user/replay/base/world.h"

void od_begin_epoll(struct od_object *set);
/* @object is being closed. */
void od_drop_watches(struct od_object *object);
/* Someone polls @set. Linux then forgets the edges that come before the first that is ready. */
void od_sweep_set(struct od_object *set);
void od_replay_watch(struct od_task *task);

#endif
