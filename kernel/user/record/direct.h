/* SPDX-License-Identifier: MIT */
/*
 * A short path for the calls that servers make most, where no turn changes hands.
 *
 * The build makes a copy of one function for each such row of the table: see specialize/. The
 * kernel gets the program's own buffers, and the event is built in the ring. It is the same event
 * as the general path would log, which takes over at anything unusual.
 */
#ifndef OD_RECORD_DIRECT_H
#define OD_RECORD_DIRECT_H

#include "kernel/user/record/task.h"

/* Returns false, and has done nothing, if the call is not for this path. */
bool od_record_directly(struct od_task *task);

#endif
