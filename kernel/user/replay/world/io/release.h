/* SPDX-License-Identifier: MIT */
/* What goes with an object when it is closed. */
#ifndef OD_REPLAY_IO_RELEASE_H
#define OD_REPLAY_IO_RELEASE_H

#include "kernel/user/sys.h"

struct od_object;

/* The last descriptor for @object has been closed. */
void od_release_object(struct od_object *object);

#endif
