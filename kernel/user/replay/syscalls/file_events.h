/* SPDX-License-Identifier: MIT */
/* The calls that set inotify watches, and the events that other calls cause. */
#ifndef OD_REPLAY_SYSCALLS_FILE_EVENTS_H
#define OD_REPLAY_SYSCALLS_FILE_EVENTS_H

#include "kernel/user/replay/base/world.h"

/* inotify_add_watch and inotify_rm_watch. */
void od_replay_inotify(struct od_task *task);
/* Has @handler carry the current call out, and tells the watches what it did. */
void od_replay_watched(struct od_task *task, od_handler *handler);

#endif
