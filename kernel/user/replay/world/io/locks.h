/* SPDX-License-Identifier: MIT */
/*
 * File locks, under mutation. A matched call gets its recorded result, and is noted. So an added
 * one can wait for real, and a matched one can wait for an added one.
 */
#ifndef OD_REPLAY_IO_LOCKS_H
#define OD_REPLAY_IO_LOCKS_H

#include "kernel/user/replay/base/world.h"

/* Of an object or a process: those from fcntl on @file, or all if that is NULL. */
void od_release_locks(const void *owner, const struct od_object *file);
/* A step on @object was deleted, which may have taken or given up a lock. */
void od_miss_lock(const struct od_object *object, const struct od_step *step);
void od_miss_refused_lock(const struct od_step *step);
/* Carries out the current call if it is about a file lock that replay keeps track of. */
bool od_replay_lock(struct od_task *task);

#endif
